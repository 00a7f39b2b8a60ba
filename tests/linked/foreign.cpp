#include "tests/linked/foreign.hpp"

#include <csignal>
#include <cstdint>
#include <iterator>

namespace foreign {
namespace {

// Without the room of foreign code, this meets a guard page.
[[gnu::noinline]] void use_much_stack() {
  volatile char local[160 << 10];
  for (std::size_t index = sizeof local; index > 0; index -= 4096) local[index - 1] = 1;
}

struct implementation final : both {
  long first(long value) const override { return left_value + twice(value); }

  long second(long a, long b, long c, long d, long e, long f, long on_stack) const override {
    return right_value + a + b + c + d + e + f + twice(on_stack);
  }

  long sum(int count, ...) const override {
    std::va_list numbers;
    va_start(numbers, count);
    const long total = right_value + sum_list(count, numbers);
    va_end(numbers);
    return total;
  }
};

}  // namespace

long twice(long value) {
  use_much_stack();
  return 2 * value;
}

void call_back(callback function, void* argument) {
  use_much_stack();
  function(argument);
  use_much_stack();
}

void call_back_with_cleanup(callback function, void* argument, int& cleanups) {
  const struct cleanup {
    ~cleanup() { count += static_cast<int>(twice(1)) / 2; }
    int& count;
  } counted{cleanups};
  function(argument);
}

int catch_from(callback function, void* argument) {
  try {
    function(argument);
  } catch (int thrown) {
    use_much_stack();
    return thrown;
  }
  return 0;
}

void throw_int(int value) { throw value; }

left::~left() = default;
right::~right() = default;
both* make_both() { return new implementation; }
long call_second(const right& object) { return object.second(1, 2, 3, 4, 5, 6, 7) + object.sum(2, 10L, 20L); }

template <typename Block>
Block reversed(long added, Block given) {
  use_much_stack();
  Block result{};
  const volatile auto address = reinterpret_cast<std::uintptr_t>(&given);
  if (address % alignof(Block) != 0) return result;
  for (std::size_t index = std::size(given.words); const long word : given.words) result.words[--index] = word + added;
  return result;
}

template medium_block reversed(long, medium_block);
template large_block reversed(long, large_block);
template aligned_block reversed(long, aligned_block);
template page_block reversed(long, page_block);

long call_with_block(long (*function)(medium_block), long word) {
  medium_block given;
  for (long& each : given.words) each = word;
  return function(given);
}

long call_variadic(long (*function)(int, ...)) {
  return function(20, 1L, 2L, 3L, 4L, 5L, 6L, 7L, 8L, 9L, 10L, 11L, 12L, 13L, 14L, 15L, 16L, 17L, 18L, 19L, 20L);
}

long sum_list(int count, std::va_list numbers) {
  use_much_stack();
  long total = 0;
  while (count-- > 0) total += va_arg(numbers, long);
  return total;
}

[[gnu::ms_abi]] long weigh_as_on_windows(long a, long b, long c, long d, long e, double f) {
  return a + twice(b) + 3 * c + 4 * d + 5 * e + static_cast<long>(6 * f);
}

void jump_fortified(std::jmp_buf target, int value) { std::longjmp(target, value); }

int catch_jump(void (*function)(std::jmp_buf)) {
  std::jmp_buf target;
  if (setjmp(target) != 0) return static_cast<int>(twice(1));
  function(target);
  return 0;
}

void install_with_sigaction(int number, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  sigaction(number, &action, nullptr);
}

void install_with_signal(int number, void (*handler)(int)) { std::signal(number, handler); }

thread_local long counter = 0;
long read_counter() { return counter; }

}  // namespace foreign
