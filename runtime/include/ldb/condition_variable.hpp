#pragma once

#include <chrono>
#include <concepts>
#include <condition_variable>
#include <exception>
#include <ldb/mutex.hpp>

namespace ldb {
namespace detail {
struct blocking_point;
}

// Drop-in for std::condition_variable and std::condition_variable_any: it works with any lock. It has no spurious
// wake-ups, and a wait that times out or is cancelled never swallows a notification. Every wait returns with the lock
// held.
class condition_variable {
  using cancellation = detail::cancellation;

 public:
  constexpr condition_variable() noexcept = default;
  constexpr explicit condition_variable(detail::label name) noexcept : name_{name} {}
  ~condition_variable();

  void notify_one() noexcept { notify(false); }
  void notify_all() noexcept { notify(true); }

  template <typename Lock>
  void wait(Lock& lock) {
    wait_once(lock, forever, cancellation::ignored);
  }

  template <typename Lock, std::invocable Predicate>
  void wait(Lock& lock, Predicate ready) {
    while (!ready()) wait(lock);
  }

  template <typename Lock>
  result<void> wait(Lock& lock, deadline until) {
    return wait_once(lock, until, cancellation::honoured);
  }

  // Succeeds whenever it returns with `ready()` true.
  template <typename Lock, std::invocable Predicate>
  result<void> wait(Lock& lock, Predicate ready, deadline until) {
    return wait_for_predicate(lock, ready, until, cancellation::honoured);
  }

  template <typename Lock>
  std::cv_status wait_until(Lock& lock, deadline until) {
    return wait_once(lock, until, cancellation::ignored) ? std::cv_status::no_timeout : std::cv_status::timeout;
  }

  template <typename Lock, std::invocable Predicate>
  bool wait_until(Lock& lock, deadline until, Predicate ready) {
    return wait_for_predicate(lock, ready, until, cancellation::ignored).has_value();
  }

  template <typename Lock, typename Count, typename Period>
  std::cv_status wait_for(Lock& lock, std::chrono::duration<Count, Period> timeout) {
    return wait_until(lock, timeout);
  }

  template <typename Lock, typename Count, typename Period, std::invocable Predicate>
  bool wait_for(Lock& lock, std::chrono::duration<Count, Period> timeout, Predicate ready) {
    return wait_until(lock, timeout, std::move(ready));
  }

 private:
  struct place : detail::waiter {
    bool notified = false;
    bool leaving = false;  // it is in leaving_, not in the queue
  };

  template <typename Lock>
  result<void> wait_once(Lock& lock, deadline until, cancellation mode) noexcept {
    const detail::keep_caller_frame here;
    place mine;
    enqueue(mine);
    lock.unlock();
    const result<void> notified = wait_in_queue(mine, until, mode);
    lock.lock();
    return notified;
  }

  // Its unlock never waits, so the wait can begin in the same step as the queueing.
  result<void> wait_once(std::unique_lock<mutex>& lock, deadline until, cancellation mode) noexcept {
    const detail::keep_caller_frame here;
    if (!lock.owns_lock()) std::terminate();
    const result<void> notified = unlock_and_wait(*lock.mutex(), until, mode);
    lock.mutex()->lock();
    return notified;
  }

  template <typename Lock, typename Predicate>
  result<void> wait_for_predicate(Lock& lock, Predicate& ready, deadline until, cancellation mode) {
    for (result<void> waited; !ready(); waited = wait_once(lock, until, mode))
      if (!waited) return waited;
    return {};
  }

  void enqueue(place& mine) noexcept;
  result<void> wait_in_queue(place& mine, deadline until, cancellation mode) noexcept;
  result<void> unlock_and_wait(mutex& held, deadline until, cancellation mode) noexcept;
  result<void> park(place& mine, const detail::blocking_point& point, deadline until, cancellation mode) noexcept;
  void notify(bool all) noexcept;
  void leave(place& mine) noexcept;
  bool someone_is_leaving() const noexcept;

  detail::wait_queue queue_;
  detail::intrusive_list<detail::waiter> leaving_;  // out of the queue, but will still take its lock
  detail::label name_;
};

using condition_variable_any = condition_variable;

}  // namespace ldb
