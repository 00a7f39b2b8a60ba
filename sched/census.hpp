// What every thread of a scheduler is doing, found out by another kernel thread. It asks nothing of the workers, so it
// answers when they are stuck; and it does not stop them, so it is no picture of one moment.
//
// 1. A registry's lock is held only to copy a few records. Stacks are read afterwards, through the kernel, for their
//    threads may have ended by then.
// 2. A wait is believed only if the thread was in that same wait before and after its stack was read.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "profiler/recorder/dictionary.hpp"
#include "sched/scheduler.hpp"

namespace ldb::detail {

struct running_thread {
  trace::thread_id id = trace::no_thread;  // none if the worker is in its loop, or kept switching
  std::uintptr_t stack_top = 0;
  std::uint64_t since = 0;  // a stamp
  std::uint64_t turn = 0;   // which differs for each on one worker
};

running_thread find_running(worker& which) noexcept;

struct census_request {
  dictionary& names;
  std::uint64_t now = 0;  // a cycle count, from which ages are taken

  // For the start of a recording, which has the rest itself: only the states that began before `now` and are sure, and
  // the workers' numbers in the trace.
  bool is_for_recording = false;
  std::uint16_t first_worker = 0;  // otherwise they count from this

  bool only_those_involved = false;  // the running threads, and those that wait for a lock or a join

  // Gets events of the kinds earlier_thread, earlier_state and earlier_hold, all at time zero. Holds are those of the
  // locks that have waiters.
  std::function<void(const trace::event&)> tell;
};

// One at a time.
void take_census(scheduler& threads, const census_request& wanted);

// Equal ones are the same wait.
struct lock_wait {
  trace::thread_id thread = trace::no_thread;
  std::uint32_t slot = 0;

  friend auto operator<=>(const lock_wait&, const lock_wait&) = default;
};

// It reads no stack, and counts as a census.
std::vector<lock_wait> find_lock_waits(scheduler& threads);

}  // namespace ldb::detail
