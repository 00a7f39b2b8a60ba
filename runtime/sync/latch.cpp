#include <ldb/latch.hpp>

#include "runtime/waiting.hpp"

namespace ldb {

void latch::count_down(std::ptrdiff_t count) noexcept {
  detail::wakeups woken;
  const std::lock_guard guard{queue_.lock};
  detail::race_detector::publish(&remaining_);
  if (remaining_.fetch_sub(count, detail::acq_rel) > count) return;
  detail::race_detector::receive(&remaining_);  // to pass on to the waiters
  woken.take_all(queue_.waiters);
}

// It arrives and joins the queue in one step, so that it does not touch the latch after another waiter has returned.
result<void> latch::wait_for_zero(std::ptrdiff_t arrivals, deadline until, detail::cancellation mode) const noexcept {
  const bool cancelled = detail::fails_as_cancelled(mode);
  detail::wakeups woken;
  std::unique_lock guard{queue_.lock};
  if (arrivals != 0) detail::race_detector::publish(&remaining_);
  const bool is_open = remaining_.fetch_sub(arrivals, detail::acq_rel) <= arrivals;
  if (is_open) {
    detail::race_detector::receive(&remaining_);
    woken.take_all(queue_.waiters);
  }
  if (cancelled) return errc::cancelled;
  if (is_open) return {};
  detail::waiter mine;
  return detail::to_result(
      wait_in(queue_.waiters, guard, mine, point_at(trace::reason::latch, this, name_), until, mode));
}

}  // namespace ldb
