#include <ldb/once.hpp>

#include "runtime/waiting.hpp"

namespace ldb {

using namespace detail;

result<bool> once_flag::enter(deadline until, cancellation mode) noexcept {
  if (fails_as_cancelled(mode)) return errc::cancelled;
  for (;;) {
    std::unique_lock guard{queue_.lock};
    race_detector::receive(&stage_);
    const stage seen = stage_.load(relaxed);
    if (seen == stage::untried) {
      stage_.store(stage::running, relaxed);
      count_lock(1);
    }
    if (seen != stage::running) return seen == stage::untried;
    waiter mine;
    const outcome how = wait_in(queue_.waiters, guard, mine, point_at(trace::reason::once, this, name_), until, mode);
    if (how != outcome::woken) return to_result(how).error();
  }
}

void once_flag::leave(stage reached) noexcept {
  count_lock(-1);
  wakeups woken;
  const std::lock_guard guard{queue_.lock};
  race_detector::publish(&stage_);
  stage_.store(reached, release);
  woken.take_all(queue_.waiters);
}

}  // namespace ldb
