#include "sched/park.hpp"

#include <sched.h>

#include "base/futex.hpp"

namespace ldb::detail {

[[gnu::noinline]] void pending_wait::park_with_clock(const blocking_point& point, instant until, bool cancellable,
                                                     thread_record* successor) noexcept {
  const race_detector::hidden own_work;
  if (thread_.is_kernel_thread()) return park_kernel_thread(point, until);

  worker& first = *thread_.home;
  timer deadline{&thread_, ticket_};
  first.add_timer(deadline, until);
  first.park(point, ticket_, cancellable, successor);
  if (thread_.slot.last_outcome() != outcome::timed_out) first.timers().remove(deadline);
}

[[gnu::noinline]] void pending_wait::park_kernel_thread(const blocking_point& point, instant until) noexcept {
  thread_.state->requests.on_wait(point.why);
  if (thread_.tracked)
    record_event({.kind = trace::event_kind::context_switch,
                  .detail = static_cast<std::uint8_t>(point.why),
                  .site = current_chain(*thread_.state),
                  .name = id_of_name(point.name),
                  .thread = thread_.id,
                  .object = point.object});

  if (thread_.slot.try_park(ticket_, false) == wait_slot::parking::parked && !thread_.wake_up->take(until)) {
    if (settle(outcome::timed_out)) wake(thread_, static_cast<std::uint64_t>(monotonic_now() - until));
    thread_.wake_up->take();
  }

  if (thread_.tracked) record_event({.kind = trace::event_kind::context_switch, .other = thread_.id});
}

[[gnu::noinline]] void record_wake(const thread_record& thread, outcome how, std::uint64_t late_ns) noexcept {
  if (!caller_records()) return;
  const worker* const here = worker::current();
  const thread_record* const waker = here != nullptr ? here->running() : &kernel_thread_record();
  // A kernel thread may have begun its wait before the recording did.
  if (thread.is_kernel_thread() && !thread.tracked) return;
  record_event({.kind = trace::event_kind::wake,
                .detail = static_cast<std::uint8_t>(how),
                .thread = thread.id,
                .other = waker != nullptr && waker != &thread ? waker->id : trace::no_thread,
                .object = late_ns});
}

[[gnu::noinline]] void hand_over(thread_record& thread) noexcept {
  if (thread.is_kernel_thread()) return thread.wake_up->give();
  thread.home->post(thread);
}

void yield_thread() noexcept {
  if (worker* const here = worker::current()) return here->yield();
  sched_yield();
}

}  // namespace ldb::detail
