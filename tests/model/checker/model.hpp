// What scenarios and stand-ins ask of the model checker. It keeps Relacy out of their sight, which is slow to compile.
//
// A scenario is an ordinary function that starts and joins std::threads. It runs once for each schedule, and fails on a
// data race, a deadlock, a loop that never ends, or an expect() that is false. It must depend on nothing but choose().
#pragma once

#include <cstddef>
#include <cstdint>
#include <source_location>

namespace ldb::model {

inline constexpr unsigned most_kernel_threads = 4;  // with the one that runs the scenario

// For scenarios.

void expect(bool holds, const char* what, std::source_location where = std::source_location::current()) noexcept;

// Must be true in at least one schedule. It shows that the scenario gets to the case that it was written for.
void sometimes(bool holds, const char* what) noexcept;

// A number below `limit`. The search tries each.
unsigned choose(unsigned limit) noexcept;

// Lets the others run for no time, a little or long, so that workers are met at every stage of falling asleep.
void dawdle() noexcept;

// For stand-ins.

// For what is allowed to happen without a cause. Never in an exhaustive search, which would not end.
bool rarely() noexcept;

// In a loop that waits for another kernel thread.
void yield() noexcept;

// Nanoseconds. Every reading is later than the last, by a step that differs between schedules.
std::int64_t read_clock() noexcept;

// Sleeping orders no memory: the code under test must see to that itself. False if `until` came first.
bool sleep_on(const void* address, std::int64_t until) noexcept;
void wake_one(const void* address) noexcept;

unsigned start_kernel_thread(void* (*body)(void*), void* argument) noexcept;
void join_kernel_thread(unsigned index) noexcept;

// The model's kernel threads share one real one, so each thread-local variable must be named here, before the search.
// A new kernel thread finds it zero.
void keep_per_kernel_thread(void* variable, std::size_t bytes) noexcept;

// For the stand-in of the atomics wrapper. The bits are those that can be dropped one at a time.

enum class order : std::uint8_t { relaxed = 0, acquire = 1, release = 2, acq_rel = 3, seq_cst = 7 };
enum class change : std::uint8_t { exchange, add, bit_and, bit_or };

struct atomic_access {
  const void* address;  // what lies there is only the initial value
  std::size_t bytes;
  std::source_location where;
};

std::uint64_t load(const atomic_access& access, order written) noexcept;
void store(const atomic_access& access, std::uint64_t value, order written) noexcept;
std::uint64_t modify(const atomic_access& access, change how, std::uint64_t operand, order written) noexcept;

// Gives the value that it found, and whether it replaced that.
struct comparison {
  std::uint64_t found;
  bool replaced;
};
comparison compare_exchange(const atomic_access& access, std::uint64_t expected, std::uint64_t wanted, bool is_weak,
                            order on_success, const order* on_failure) noexcept;

void destroy_atomic(const void* address) noexcept;

// The latest value, as the kernel would see it in a futex. Nothing can happen between this and a sleep_on().
std::uint64_t latest_value(const atomic_access& access) noexcept;

}  // namespace ldb::model
