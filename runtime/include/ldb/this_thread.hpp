// What a thread does to itself. All of it works on a plain kernel thread too.
#pragma once

#include <chrono>
#include <cstdint>
#include <ldb/deadline.hpp>
#include <ldb/result.hpp>

namespace ldb {

// Never zero, and never reused within a process.
using thread_id = std::uint64_t;

namespace detail {
void yield() noexcept;
result<void> sleep(deadline until) noexcept;
}  // namespace detail

// Lets the worker's other runnable threads go first.
inline void yield() noexcept {
  const detail::keep_caller_frame here;
  detail::yield();
}

// A sleep succeeds when its time has come, and fails only with errc::cancelled.
inline result<void> sleep_until(deadline until) noexcept {
  const detail::keep_caller_frame here;
  return detail::sleep(until);
}

template <typename Count, typename Period>
result<void> sleep_for(std::chrono::duration<Count, Period> duration) noexcept {
  return sleep_until(duration);
}

namespace this_thread {

using ldb::sleep_for;
using ldb::sleep_until;
using ldb::yield;

thread_id id() noexcept;

// The index of the worker that runs this thread now, or -1 on a plain kernel thread.
int worker() noexcept;

bool cancelled() noexcept;

}  // namespace this_thread
}  // namespace ldb
