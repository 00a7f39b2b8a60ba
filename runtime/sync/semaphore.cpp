#include <ldb/semaphore.hpp>

#include "runtime/waiting.hpp"

namespace ldb {

bool semaphore::try_acquire() noexcept {
  const std::lock_guard guard{queue_.lock};
  if (permits_ <= 0) return false;
  --permits_;
  detail::race_detector::receive(this);
  return true;
}

result<void> semaphore::wait_for_permit(deadline until, detail::cancellation mode) noexcept {
  if (detail::fails_as_cancelled(mode)) return errc::cancelled;
  std::unique_lock guard{queue_.lock};
  if (permits_ > 0) {
    --permits_;
    detail::race_detector::receive(this);
    return {};
  }
  detail::waiter mine;
  return detail::to_result(
      wait_in(queue_.waiters, guard, mine, point_at(trace::reason::semaphore, this, name_), until, mode));
}

void semaphore::release(std::ptrdiff_t permits) noexcept {
  detail::wakeups woken;
  const std::lock_guard guard{queue_.lock};
  detail::race_detector::publish(this);
  permits_ += permits;
  while (permits_ > 0 && woken.take_one(queue_.waiters) != nullptr) --permits_;
}

}  // namespace ldb
