// Frames of unusual size and shape, and jumps that stay inside one.
#include <alloca.h>

#include <coroutine>
#include <cstdlib>
#include <utility>

#include "tests/linked/foreign.hpp"
#include "tests/linked/harness.hpp"

namespace ldb::test {
namespace {

bool is_aligned(const void* address, std::size_t alignment) {
  return reinterpret_cast<std::uintptr_t>(opaque(address)) % alignment == 0;
}

[[gnu::noinline]] long sum_nine(long a, long b, long c, long d, long e, long f, long g, long h, long i) {
  return a + b + c + d + e + f + g + h + i;
}

// What a function may want to do while its stack pointer is wherever an alloca left it.
[[gnu::always_inline]] inline void use(void* bytes, std::size_t count) {
  paint(bytes, count, 3);
  REQUIRE(opaque(&sum_nine)(1, 2, 3, 4, 5, 6, 7, 8, 9) == 45 && foreign::twice(2) == 4);
  REQUIRE(is_painted(bytes, count, 3) && is_aligned(bytes, 16));
}

[[gnu::noinline]] void use_alloca(std::size_t count) { use(alloca(count), count); }

[[gnu::noinline]] void use_array(std::size_t count) {
  alignas(16) char bytes[count];
  use(bytes, count);
}

CASE(allocates_on_the_stack) {
  for (const std::size_t count : {1, 100, 5000, 70'000, 3 << 20}) {
    const std::uint64_t before = chunks_in_use();
    use_alloca(opaque(count));
    use_array(opaque(count));
    REQUIRE_CHUNKS(before);
  }
}

// Such a function has a chunk of 128 KiB, or less of one. These sizes end all over its last pages.
CASE(allocates_nearly_all_of_a_chunk) {
  for (std::size_t count = 120 << 10; count < 129 << 10; count += 3200) use_alloca(count + 16 * depth());
}

CASE(frees_an_array_in_each_round_of_a_loop) {
  use(alloca(opaque(16)), 16);
  const std::uint64_t before = chunks_in_use();
  for (int round = 0; round < 12; ++round) {
    REQUIRE_CHUNKS(before);
    const std::size_t count = opaque(round % 3 == 0 ? 300'000 : 100);
    alignas(16) char outer[count];
    paint(outer, count, round);
    if (round % 4 == 0) continue;
    {
      alignas(16) char inner[count + 200'000];
      use(inner, sizeof inner);
    }
    REQUIRE(is_painted(outer, count, round));
  }
  REQUIRE_CHUNKS(before);
}

CASE(keeps_many_allocas_until_it_returns) {
  constexpr int count = 300;
  const std::size_t bytes = opaque(2000);
  void* pieces[count];
  for (int index = 0; index < count; ++index) paint(pieces[index] = alloca(bytes), bytes, index);
  scribble_on_spare_chunks();
  for (int index = 0; index < count; ++index) REQUIRE(is_painted(pieces[index], bytes, index));
}

[[gnu::noinline]] void recurse_with_array(int frames, void (*innermost)()) {
  const std::size_t count = 1 + frames % 7 * 5000;
  char bytes[count];
  paint(bytes, count, frames);
  frames == 0 ? innermost() : recurse_with_array(frames - 1, innermost);
  REQUIRE(is_painted(bytes, count, frames));
}

CASE(recurses_with_arrays) { recurse_with_array(opaque(60), park); }

MIGRATING_CASE(migrates_with_an_array) {
  const std::size_t count = opaque(140'000);
  char bytes[count];
  paint(bytes, count, 1);
  recurse_with_array(1, migrate);
  REQUIRE(is_painted(bytes, count, 1));
}

template <std::size_t Alignment>
[[gnu::noinline]] long recurse_aligned(int frames, long a, long b, long c, long d, long e, long on_stack) {
  alignas(Alignment) char local[40];
  paint(local, sizeof local, frames);
  const long total = frames == 0 ? 0 : recurse_aligned<Alignment>(frames - 1, b, c, d, e, on_stack, a);
  REQUIRE(is_aligned(local, Alignment) && is_painted(local, sizeof local, frames));
  return total + on_stack;
}

CASE(aligns_frames) {
  for (const auto function : {recurse_aligned<32>, recurse_aligned<64>, recurse_aligned<512>, recurse_aligned<8192>})
    REQUIRE(opaque(function)(11, 1, 2, 3, 4, 5, 6) == 42);
}

CASE(aligns_a_frame_that_has_arrays) {
  alignas(256) char fixed[64];
  paint(fixed, sizeof fixed, 1);
  for (const std::size_t count : {10, 200'000}) {
    alignas(1024) char bytes[opaque(count)];
    use(bytes, count);
    REQUIRE(is_aligned(bytes, 1024) && is_aligned(fixed, 256) && is_painted(fixed, sizeof fixed, 1));
  }
}

CASE(has_a_frame_of_megabytes) {
  alignas(16) char local[2 << 20];
  use(local, sizeof local);
}

[[gnu::noinline]] long choose(int which, long value) {
  switch (which) {
    case 0:
      return value + 1;
    case 1:
      return foreign::twice(value);
    case 2:
      return choose(opaque(0), value) * 3;
    case 3:
      return value * value;
    case 4:
      return value << 4;
    case 5:
      return -value;
    case 6:
      return value / 3;
    default:
      return 0;
  }
}

CASE(jumps_through_a_switch_table) {
  for (int which = 0; const long expected : {7, 12, 21, 36, 96, -6, 2, 0})
    REQUIRE(choose(opaque(which++), 6) == expected);
}

// Enough values live across the jumps that one may be in r11.
[[gnu::noinline]] long interpret(const char* code, long a, long b, long c, long d, long e) {
  static const void* const labels[] = {&&add, &&rotate, &&call, &&stop};
  long f = opaque(6), g = opaque(7), h = opaque(8), i = opaque(9), j = opaque(10), k = opaque(11);
  goto* labels[*code++ - '0'];
add:
  a += b + c + d + e + f + g + h + i + j + k;
  goto* labels[*code++ - '0'];
rotate:
  ++b, ++c, ++d, ++e, ++f, ++g, ++h, ++i, ++j, ++k;
  goto* labels[*code++ - '0'];
call:
  a = foreign::twice(a);
  goto* labels[*code++ - '0'];
stop:
  return a;
}

CASE(jumps_to_computed_labels) { REQUIRE(interpret(opaque("010203"), opaque(1), 2, 3, 4, 5) == 357); }

// A lazy task that hands over to its awaiter, and back, by symmetric transfer.
class task {
 public:
  struct promise_type;
  using handle = std::coroutine_handle<promise_type>;

  struct hand_back : std::suspend_always {
    std::coroutine_handle<> await_suspend(handle ended) const noexcept { return ended.promise().awaiter; }
  };

  struct promise_type {
    task get_return_object() { return task{handle::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    hand_back final_suspend() noexcept { return {}; }
    void return_value(long given) { value = given; }
    void unhandled_exception() { std::abort(); }

    std::coroutine_handle<> awaiter = std::noop_coroutine();
    long value = 0;
  };

  explicit task(handle started) : handle_{started} {}
  task(task&& other) noexcept : handle_{std::exchange(other.handle_, {})} {}
  ~task() {
    if (handle_) handle_.destroy();
  }

  bool await_ready() const { return false; }
  handle await_suspend(std::coroutine_handle<> awaiter) const {
    handle_.promise().awaiter = awaiter;
    return handle_;
  }
  long await_resume() const { return handle_.promise().value; }

  long finish() const {
    handle_.resume();
    return await_resume();
  }

 private:
  handle handle_;
};

task count_down(int frames) {
  if (frames == 0) park();
  if (frames == 0) co_return 0;
  co_return 1 + co_await count_down(frames - 1);
}

task one() { co_return 1; }

task add_ones(int count) {
  long total = 0;
  std::uint64_t halfway = 0;
  for (int index = 0; index < count; ++index) {
    total += co_await one();
    if (index == count / 2) halfway = chunks_in_use();
  }
#if defined(__clang__) || defined(__OPTIMIZE__)
  REQUIRE(chunks_in_use() == halfway);  // the transfers are still tail calls, which g++ makes from -O2 up
#endif
  co_return halfway > 0 ? total : 0;
}

CASE(runs_coroutines) {
  REQUIRE(count_down(opaque(100)).finish() == 100);
  REQUIRE(add_ones(opaque(1000)).finish() == 1000);
}

}  // namespace
}  // namespace ldb::test
