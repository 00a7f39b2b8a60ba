// What the public waits share: deadlines, cancellation, and queues of waiters.
#pragma once

#include <cstdint>
#include <ldb/deadline.hpp>
#include <ldb/detail/wait_queue.hpp>
#include <ldb/result.hpp>
#include <mutex>

#include "sched/park.hpp"

namespace ldb::detail {

static_assert(static_cast<int>(outcome::timed_out) == static_cast<int>(errc::timed_out) &&
              static_cast<int>(outcome::cancelled) == static_cast<int>(errc::cancelled) &&
              static_cast<int>(outcome::closed) == static_cast<int>(errc::closed));

inline result<void> to_result(outcome how) noexcept {
  if (how == outcome::woken) [[likely]]
    return {};
  return static_cast<errc>(how);
}

inline instant to_instant(deadline until) noexcept { return until.time().time_since_epoch().count(); }

inline blocking_point point_at(trace::reason why, const void* object, label name = {}) noexcept {
  return {why, reinterpret_cast<std::uintptr_t>(object), name.text()};
}

// A cancelled thread's waits fail even where they could succeed, so that its loops end. They yield first, so that a
// loop that ignores the failure does not hog its worker.
inline bool fails_as_cancelled(cancellation mode = cancellation::honoured) noexcept {
  if (mode == cancellation::ignored || !is_cancelled()) [[likely]]
    return false;
  yield_thread();
  return true;
}

// The waiters whose waits this thread has settled. Declare it before the lock's guard: it wakes them when it is
// destroyed, which must be after the unlock and after every other use of the primitive.
class wakeups {
 public:
  wakeups() = default;
  wakeups(const wakeups&) = delete;
  wakeups& operator=(const wakeups&) = delete;
  ~wakeups() {
    while (first_ != nullptr) wake(std::exchange(first_, first_->next_woken)->wait->thread());
  }

  // False if its wait has ended in another way.
  bool settle(waiter& node, outcome how = outcome::woken) noexcept {
    if (!node.wait->settle(how)) return false;
    node.next_woken = nullptr;
    (first_ == nullptr ? first_ : last_->next_woken) = &node;
    last_ = &node;
    return true;
  }

  // Takes the first waiter that still waits. It stays in place until this object is destroyed.
  waiter* take_one(intrusive_list<waiter>& queue, outcome how = outcome::woken) noexcept {
    while (waiter* const node = queue.pop_front())
      if (settle(*node, how)) return node;
    return nullptr;
  }

  void take_all(intrusive_list<waiter>& queue, outcome how = outcome::woken) noexcept {
    while (take_one(queue, how) != nullptr) continue;
  }

 private:
  waiter* first_ = nullptr;
  waiter* last_ = nullptr;
};

enum class queue_end : bool { back, front };

// Joins the queue, unlocks, and parks. Returns unlocked and out of the queue.
inline outcome wait_in(intrusive_list<waiter>& queue, std::unique_lock<spin_lock>& lock, waiter& node,
                       const blocking_point& point, deadline until, cancellation mode,
                       queue_end end = queue_end::back) noexcept {
  pending_wait wait;
  node.wait = &wait;
  end == queue_end::back ? queue.push_back(node) : queue.push_front(node);
  lock.unlock();
  const outcome how = wait.park(point, to_instant(until), mode == cancellation::honoured);
  if (how == outcome::timed_out || how == outcome::cancelled) {
    const std::lock_guard again{*lock.mutex()};
    if (node.is_linked()) queue.remove(node);
  }
  node.wait = nullptr;
  return how;
}

}  // namespace ldb::detail
