// A shared library that knows nothing of ldb. It is built as Debian builds its own: optimised, fortified, and without
// frame pointers. Most of its functions use far more stack than a small chunk has.
#pragma once

#include <csetjmp>
#include <cstdarg>
#include <cstddef>

namespace foreign {

using callback = void (*)(void*);

long twice(long value);
void call_back(callback function, void* argument);
void call_back_with_cleanup(callback function, void* argument, int& cleanups);
int catch_from(callback function, void* argument);  // gives the int that it threw
[[noreturn]] void throw_int(int value);

template <typename Function>
void call_back(Function function) {
  call_back([](void* erased) { (*static_cast<Function*>(erased))(); }, static_cast<void*>(&function));
}

struct left {
  virtual ~left();
  virtual long first(long value) const = 0;
  long left_value = 100;
};

struct right {
  virtual ~right();
  virtual long second(long a, long b, long c, long d, long e, long f, long on_stack) const = 0;
  virtual long sum(int count, ...) const = 0;
  long right_value = 2000;
};

struct both : left, right {};

both* make_both();
long call_second(const right& object);

template <std::size_t Count, std::size_t Alignment = alignof(long)>
struct alignas(Alignment) block {
  long words[Count];
};

// Gives the words in reverse order, each plus `added`. Zeroes if the argument is not aligned.
template <typename Block>
Block reversed(long added, Block given);

using medium_block = block<40>;
using large_block = block<3000>;
using aligned_block = block<16, 128>;
using page_block = block<512, 4096>;

long call_with_block(long (*function)(medium_block), long word);
long call_variadic(long (*function)(int, ...));  // with the numbers from 1 to 20
long sum_list(int count, std::va_list numbers);
[[gnu::ms_abi]] long weigh_as_on_windows(long a, long b, long c, long d, long e, double f);

[[noreturn]] void jump_fortified(std::jmp_buf target, int value);
int catch_jump(void (*function)(std::jmp_buf));

void install_with_sigaction(int number, void (*handler)(int));
void install_with_signal(int number, void (*handler)(int));

extern thread_local long counter;
long read_counter();

}  // namespace foreign
