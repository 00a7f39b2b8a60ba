// A program for `ldbprof diff` to compare. Its argument multiplies the work of one function.
#include <cstdint>
#include <cstdlib>
#include <ldb/ldb.hpp>

namespace {

volatile std::uint64_t state;

[[gnu::always_inline]] inline void compute(long rounds) {
  std::uint64_t value = state;
  for (; rounds > 0; --rounds) value = (value ^ value >> 29) * 0xbf58'476d'1ce4'e5b9 + 1;
  state = value;
}

[[gnu::noinline]] void parse() {
  LDB_ZONE_FUNCTION;
  compute(60'000);
}

[[gnu::noinline]] void compress(long factor) {
  LDB_ZONE_FUNCTION;
  compute(60'000 * factor);
}

[[gnu::noinline]] void reply() {
  LDB_ZONE_FUNCTION;
  compute(60'000);
}

}  // namespace

int main(int count, char** words) {
  const long factor = count > 1 ? std::strtol(words[1], nullptr, 10) : 1;
  return ldb::run([factor] {
    for (int each = 0; each < 300; ++each) {
      ldb::yield();
      const ldb::request request{"upload"};
      parse();
      compress(factor);
      reply();
    }
    return 0;
  });
}
