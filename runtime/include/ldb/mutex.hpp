// Locks that park the thread instead of its worker. They work from plain kernel threads too.
#pragma once

#include <chrono>
#include <cstdint>
#include <ldb/deadline.hpp>
#include <ldb/detail/wait_queue.hpp>
#include <ldb/detail/x86_64/lock_count.hpp>
#include <ldb/result.hpp>
#include <ldb/this_thread.hpp>
#include <mutex>

namespace ldb {
namespace detail {

enum class sharing : std::uint8_t { exclusive, shared };

void record_acquire(const void* lock, const char* name, sharing mode) noexcept;
void record_release(const void* lock, sharing mode) noexcept;

}  // namespace detail

// Drop-in for std::mutex and std::timed_mutex. A newcomer may overtake the waiters, which keeps a busy lock fast, but a
// waiter that has been overtaken for a millisecond is handed the lock.
class mutex {
 public:
  constexpr mutex() noexcept = default;
  constexpr explicit mutex(detail::label name) noexcept : name_{name} {}

  void lock() noexcept {
    const detail::keep_caller_frame here;
    if (!take_if_idle()) [[unlikely]]
      lock_slowly(forever, detail::cancellation::ignored);
    note_acquired();
  }

  result<void> lock(deadline until) noexcept { return lock(until, detail::cancellation::honoured); }

  [[nodiscard]] bool try_lock() noexcept {
    if (!take()) return false;
    note_acquired();
    return true;
  }

  template <typename Count, typename Period>
  [[nodiscard]] bool try_lock_for(std::chrono::duration<Count, Period> timeout) noexcept {
    return lock(timeout, detail::cancellation::ignored).has_value();
  }

  [[nodiscard]] bool try_lock_until(deadline until) noexcept {
    return lock(until, detail::cancellation::ignored).has_value();
  }

  void unlock() noexcept {
    if (detail::recording.load(detail::relaxed)) [[unlikely]]
      detail::record_release(this, detail::sharing::exclusive);
    detail::count_lock(-1);
    holder_.store(0, detail::relaxed);
    std::uint32_t expected = locked;
    if (!state_.compare_exchange_strong(expected, 0, detail::release, detail::relaxed)) [[unlikely]]
      unlock_slowly();
  }

 private:
  friend class condition_variable;
  friend class recursive_mutex;

  enum : std::uint32_t { locked = 1, contended = 2 };

  bool take_if_idle() noexcept {
    std::uint32_t expected = 0;
    return state_.compare_exchange_strong(expected, locked, detail::acquire, detail::relaxed);
  }

  bool take() noexcept { return (state_.fetch_or(locked, detail::acquire) & locked) == 0; }

  void note_acquired() noexcept {
    detail::count_lock(1);
    holder_.store(detail::running_thread_id(), detail::relaxed);
    if (detail::recording.load(detail::relaxed)) [[unlikely]]
      detail::record_acquire(this, name_.text(), detail::sharing::exclusive);
  }

  result<void> lock(deadline until, detail::cancellation mode) noexcept {
    const detail::keep_caller_frame here;
    const result<void> taken = lock_slowly(until, mode);
    if (taken) note_acquired();
    return taken;
  }

  result<void> lock_slowly(deadline until, detail::cancellation mode) noexcept;
  bool take_by_spinning() noexcept;
  void unlock_slowly() noexcept;

  detail::atomic<thread_id> holder_{0};  // first, where `ldbprof threads` looks for it
  detail::atomic<std::uint32_t> state_{0};
  detail::wait_queue queue_;
  detail::label name_;
};

class timed_mutex : public mutex {
 public:
  using mutex::mutex;
};

// Drop-in for std::recursive_mutex and std::recursive_timed_mutex. Its owner is the ldb thread, not the worker.
class recursive_mutex {
 public:
  constexpr recursive_mutex() noexcept = default;
  constexpr explicit recursive_mutex(detail::label name) noexcept : mutex_{name} {}

  void lock() noexcept { lock(forever, detail::cancellation::ignored); }
  result<void> lock(deadline until) noexcept { return lock(until, detail::cancellation::honoured); }

  [[nodiscard]] bool try_lock() noexcept {
    if (!is_mine() && !mutex_.try_lock()) return false;
    enter();
    return true;
  }

  template <typename Count, typename Period>
  [[nodiscard]] bool try_lock_for(std::chrono::duration<Count, Period> timeout) noexcept {
    return try_lock_until(timeout);
  }

  [[nodiscard]] bool try_lock_until(deadline until) noexcept {
    return lock(until, detail::cancellation::ignored).has_value();
  }

  void unlock() noexcept {
    if (--depth_ > 0) return;
    owner_.store(0, detail::relaxed);
    mutex_.unlock();
  }

 private:
  bool is_mine() const noexcept { return owner_.load(detail::relaxed) == this_thread::id(); }

  void enter() noexcept {
    if (depth_++ == 0) owner_.store(this_thread::id(), detail::relaxed);
  }

  result<void> lock(deadline until, detail::cancellation mode) noexcept {
    const result<void> taken = is_mine() ? result<void>{} : mutex_.lock(until, mode);
    if (taken) enter();
    return taken;
  }

  mutex mutex_;
  detail::atomic<thread_id> owner_{0};
  std::size_t depth_ = 0;  // the owner's
};

class recursive_timed_mutex : public recursive_mutex {
 public:
  using recursive_mutex::recursive_mutex;
};

}  // namespace ldb
