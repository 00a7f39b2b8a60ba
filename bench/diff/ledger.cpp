// A service whose stages are all chains of arithmetic, which keep their speed beside a busy neighbour.
#include <cmath>
#include <mutex>

#include "bench/diff/service.hpp"

namespace bench::diff {
namespace {

ldb::mutex accounts_mutex{"accounts"};

[[gnu::noinline]] void derive_key(const job& work) {
  BENCH_STAGE;
  std::uint64_t key = work.seed;
  for (std::size_t left = items_for(__func__, work, 70'000); left > 0; --left)
    key = (key ^ key >> 29) * 0xbf58'476d'1ce4'e5b9 + 1;
  sink = key;
}

[[gnu::noinline]] void sign_receipt(const job& work) {
  BENCH_STAGE;
  constexpr std::uint64_t prime = 4'294'967'291;
  std::uint64_t power = work.seed;
  for (std::size_t left = items_for(__func__, work, 60'000); left > 0; --left) power = power * power % prime;
  sink = power;
}

[[gnu::noinline]] void accrue_interest(const job& work) {
  BENCH_STAGE;
  double balance = work.seed;
  for (std::size_t left = items_for(__func__, work, 45'000); left > 0; --left) balance = balance * 1.00001 - 0.5;
  sink = static_cast<std::uint64_t>(std::abs(balance));
}

[[gnu::noinline]] void solve_yield(const job& work) {
  BENCH_STAGE;
  double rate = 1;
  for (std::size_t left = items_for(__func__, work, 45'000); left > 0; --left)
    rate = (rate + (work.seed + 1.0) / rate) / 2;
  sink = static_cast<std::uint64_t>(rate);
}

[[gnu::noinline]] void checksum_entry(const job& work) {
  BENCH_STAGE;
  std::uint64_t hash = work.seed;
  for (std::size_t left = items_for(__func__, work, 40'000); left > 0; --left)
    hash = (hash ^ (left & 0xff)) * 0x100'0000'01b3;
  sink = hash;
}

[[gnu::noinline]] void handle_login(const job& work) {
  derive_key(work);
  ldb::yield();
}

[[gnu::noinline]] void handle_transfer(const job& work) {
  {
    const std::lock_guard lock{accounts_mutex};
    checksum_entry(work);
  }
  sign_receipt(work);
}

[[gnu::noinline]] void handle_statement(const job& work) {
  accrue_interest(work);
  ldb::yield();
  solve_yield(work);
}

}  // namespace
}  // namespace bench::diff

int main(int count, char** words) {
  using namespace bench::diff;
  return run_service(count, words,
                     {{"LOGIN", handle_login}, {"TRANSFER", handle_transfer}, {"STATEMENT", handle_statement}});
}
