// A thread's start, its end, and the wait for that.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "base/clock.hpp"
#include "sched/thread.hpp"

namespace ldb::detail {

class scheduler;

struct start_options {
  const void* spawn_site = nullptr;
  std::string_view name{};
  bool pinned = false;
  std::optional<std::size_t> worker{};
  void (*on_commit)(task&) noexcept = nullptr;  // when nothing can fail any more, and before the thread can run
};

// If it throws, nothing has happened.
void start_thread(scheduler& owner, thread_record& thread, const start_options& options);

// Gives outcome::woken once the thread has ended. Its record is then the caller's to free.
outcome join_thread(thread_record& thread, instant until, bool cancellable) noexcept;

void detach_thread(thread_record& thread) noexcept;

// What every thread's stack begins with.
transfer thread_main(transfer arrived) noexcept;

}  // namespace ldb::detail
