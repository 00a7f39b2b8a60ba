// A program for the symbolizer to read. It prints a line for each of its probes: a label, the offset of a return
// address, and the source line of that call.
#include <link.h>

#include <cstdint>
#include <cstdio>
#include <functional>

namespace {

std::uintptr_t load_address = 0;
volatile int sink = 0;  // a store after each call keeps it from being a tail call

[[gnu::noinline]] void probe(const char* label, int line = __builtin_LINE()) {
  const auto address = reinterpret_cast<std::uintptr_t>(__builtin_return_address(0));
  std::printf("%s %zu %d\n", label, static_cast<std::size_t>(address - load_address), line);
}

[[gnu::noinline]] void hidden() {
  probe("anonymous");
  sink = 1;
}

}  // namespace

namespace ldb::detail {

template <typename Function>
struct task {
  Function function;

  [[gnu::noinline]] void run() {
    std::invoke(function);
    sink = 2;
  }
};

}  // namespace ldb::detail

namespace shop {

[[gnu::always_inline]] inline void count_item() {
  probe("inlined");
  sink = 3;
}

template <typename Key, int size>
struct cart {
  [[gnu::noinline]] void total(const Key& key) const {
    probe("method");
    count_item();
    sink = key + size;
  }
};

[[gnu::always_inline]] inline void wrap() {
  []() __attribute__((always_inline)) {
    probe("nested");
    sink = 6;
  }();
}

[[gnu::noinline]] void checkout() {
  wrap();
  const auto pay = []() __attribute__((noinline)) {
    probe("lambda");
    sink = 4;
  };
  pay();

  const auto entry = []() __attribute__((always_inline)) {
    probe("entry");
    sink = 5;
  };
  ldb::detail::task<decltype(entry)>{entry}.run();
}

}  // namespace shop

int main() {
  dl_iterate_phdr(
      [](dl_phdr_info* program, std::size_t, void*) {
        load_address = program->dlpi_addr;
        return 1;
      },
      nullptr);
  hidden();
  shop::cart<int, 3>{}.total(int{sink});
  shop::checkout();
}
