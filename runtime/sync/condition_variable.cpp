// A waiter takes its place in the queue, unlocks the user's lock, and only then starts its wait, because that unlock is
// the user's code and may itself wait. A notification in between is left in the place. With an ldb::mutex, whose
// unlock never waits, the wait starts first.
//
// The standard lets a condition variable be destroyed as soon as its waiters have been notified. Those that will still
// take its lock are kept in a list, and the destructor waits for them.
#include <ldb/condition_variable.hpp>

#include "runtime/waiting.hpp"

namespace ldb {

using namespace detail;

condition_variable::~condition_variable() {
  while (someone_is_leaving()) yield_thread();
}

bool condition_variable::someone_is_leaving() const noexcept {
  const std::lock_guard guard{queue_.lock};
  for (const waiter* each = leaving_.front(); each != nullptr; each = leaving_.after(*each))
    if (each->wait == nullptr || !each->wait->thread().slot.is_abandoned()) return true;
  return false;
}

void condition_variable::enqueue(place& mine) noexcept {
  const std::lock_guard guard{queue_.lock};
  queue_.waiters.push_back(mine);
}

result<void> condition_variable::wait_in_queue(place& mine, deadline until, cancellation mode) noexcept {
  std::unique_lock guard{queue_.lock};
  if (mine.notified) {
    leave(mine);
    return {};
  }
  pending_wait wait;
  mine.wait = &wait;
  const blocking_point point = point_at(trace::reason::condition, this, name_);
  guard.unlock();
  const result<void> notified = park(mine, point, until, mode);
  mine.wait = nullptr;
  return notified;
}

[[gnu::flatten]] result<void> condition_variable::unlock_and_wait(mutex& held, deadline until,
                                                                  cancellation mode) noexcept {
  pending_wait wait;
  place mine;
  mine.wait = &wait;
  const blocking_point point = point_at(trace::reason::condition, this, name_);
  enqueue(mine);
  race_detector::publish(&held.state_);  // it sees an unlock only where the program makes it
  held.unlock();
  return park(mine, point, until, mode);
}

// Once it is notified, the condition variable may be gone.
inline result<void> condition_variable::park(place& mine, const blocking_point& point, deadline until,
                                             cancellation mode) noexcept {
  const outcome how = mine.wait->park(point, to_instant(until), mode == cancellation::honoured);
  if (how != outcome::woken) {
    const std::lock_guard guard{queue_.lock};
    leave(mine);
  }
  return to_result(how);
}

void condition_variable::leave(place& mine) noexcept { (mine.leaving ? leaving_ : queue_.waiters).remove(mine); }

[[gnu::flatten]] void condition_variable::notify(bool all) noexcept {
  wakeups woken;
  const std::lock_guard guard{queue_.lock};
  while (auto* const next = static_cast<place*>(queue_.waiters.pop_front())) {
    const bool will_be_woken = next->wait != nullptr && woken.settle(*next);
    next->notified = will_be_woken || next->wait == nullptr;
    if (!will_be_woken) {
      next->leaving = true;
      leaving_.push_back(*next);
    }
    if (next->notified && !all) break;
  }
}

}  // namespace ldb
