// The one way to wait. Every lock, channel, timer and socket is built on it, for ldb threads and kernel threads alike.
//
//   waiter                                 waker
//   pending_wait wait;                     under the primitive's lock: find the wait, and settle() it
//   publish it under the primitive's lock  unlock
//   wait.park(...)                         wake(thread)
//   withdraw it, unless that waker did
//
// A wait that was published must park, and a thread has one wait at a time. The one wait that nobody can race for, a
// join that runs its child in its own place, takes the same switch without settling anything: worker::park_for.
#pragma once

#include <cstdint>

#include "base/clock.hpp"
#include "base/race_detector.hpp"
#include "sched/worker.hpp"

namespace ldb::detail {

class pending_wait {
 public:
  pending_wait() noexcept : thread_{current_thread()}, ticket_{thread_.slot.next_ticket()} {
    if (thread_.is_kernel_thread()) [[unlikely]]
      thread_.tracked = introduce_kernel_thread();
  }
  pending_wait(const pending_wait&) = delete;
  pending_wait& operator=(const pending_wait&) = delete;

  thread_record& thread() const noexcept { return thread_; }

  // True for one caller only, who must then wake() the thread. Until then the thread's stack stays as it is.
  [[nodiscard]] bool settle(outcome how) noexcept { return thread_.slot.settle(ticket_, how); }
  bool is_settled() const noexcept { return thread_.slot.is_settled(ticket_); }

  // `successor` was taken from this worker's queue, and runs next.
  outcome park(const blocking_point& point, instant until, bool cancellable,
               thread_record* successor = nullptr) noexcept {
    if (until != never || thread_.is_kernel_thread()) [[unlikely]] {
      park_with_clock(point, until, cancellable, successor);
    } else {
      thread_.home->park(point, ticket_, cancellable, successor);
    }
    race_detector::receive(&thread_.slot);
    return thread_.slot.last_outcome();
  }

 private:
  void park_with_clock(const blocking_point& point, instant until, bool cancellable, thread_record* successor) noexcept;
  void park_kernel_thread(const blocking_point& point, instant until) noexcept;

  thread_record& thread_;
  const wait_slot::ticket ticket_;
};

void record_wake(const thread_record& thread, outcome how, std::uint64_t late_ns) noexcept;
void hand_over(thread_record& thread) noexcept;

// For a runnable thread. True if it may run on `here`, and the caller must see to that; otherwise it has been sent
// home.
[[nodiscard]] inline bool stays_with(worker* here, thread_record& thread) noexcept {
  if (here != nullptr && here->may_run(thread)) [[likely]]
    return true;
  hand_over(thread);
  return false;
}

// Zero for a worker's loop, and for a kernel thread.
inline trace::thread_id id_of_running(const worker* here) noexcept {
  return here != nullptr && here->running() != nullptr ? here->running()->id : trace::no_thread;
}

// The first half of wake(). True if the caller must see to it that the thread runs on `here`.
[[nodiscard]] inline bool release_to(worker* here, thread_record& thread, std::uint64_t late_ns = 0) noexcept {
  LDB_TRACEPOINT(wake, thread.id, ldb_wake_semaphore != 0 ? id_of_running(here) : 0);
  if (here == nullptr || here->observing().records()) [[unlikely]]
    record_wake(thread, thread.slot.last_outcome(), late_ns);
  race_detector::publish(&thread.slot);
  return thread.slot.release() && stays_with(here, thread);
}

// Lets a thread go on, whose wait the caller settled.
inline void wake(thread_record& thread, std::uint64_t late_ns = 0) noexcept {
  worker* const here = worker::current();
  if (release_to(here, thread, late_ns)) here->schedule_woken(thread);
}

inline void cancel(thread_record& thread) noexcept {
  race_detector::publish(&thread.slot);
  if (thread.slot.cancel()) return wake(thread);
  gauge::note_cancellation();  // the policy may be holding it
}

// Of the calling thread.
inline bool is_cancelled() noexcept {
  const wait_slot& slot = current_thread().slot;
  if (!slot.cancel_requested()) [[likely]]
    return false;
  race_detector::receive(&slot);
  return true;
}

void yield_thread() noexcept;

}  // namespace ldb::detail
