#include <ldb/barrier.hpp>

#include "runtime/waiting.hpp"

namespace ldb::detail {

barrier_phases::arrival barrier_phases::arrive(std::ptrdiff_t count, bool drop) noexcept {
  const std::lock_guard guard{queue_.lock};
  if (drop) --expected_;
  remaining_ -= count;
  race_detector::publish(&remaining_);
  if (remaining_ == 0) race_detector::receive(&remaining_);
  return {phase_, remaining_ == 0};
}

void barrier_phases::start_next_phase() noexcept {
  wakeups woken;
  const std::lock_guard guard{queue_.lock};
  remaining_ = expected_;
  ++phase_;
  race_detector::publish(&phase_);
  woken.take_all(queue_.waiters);
}

result<void> barrier_phases::wait(std::uint64_t phase, deadline until, cancellation mode) noexcept {
  if (fails_as_cancelled(mode)) return errc::cancelled;
  std::unique_lock guard{queue_.lock};
  race_detector::receive(&phase_);
  if (phase_ != phase) return {};
  waiter mine;
  return to_result(wait_in(queue_.waiters, guard, mine, point_at(trace::reason::barrier, this, name_), until, mode));
}

}  // namespace ldb::detail
