#pragma once

#include <chrono>
#include <cstdint>
#include <ldb/mutex.hpp>
#include <shared_mutex>

namespace ldb {

// Drop-in for std::shared_mutex and std::shared_timed_mutex. Waiters are served in order, so neither readers nor
// writers starve; a reader that locks again while a writer waits therefore deadlocks.
class shared_mutex {
  using sharing = detail::sharing;
  using cancellation = detail::cancellation;

 public:
  constexpr shared_mutex() noexcept = default;
  constexpr explicit shared_mutex(detail::label name) noexcept : name_{name} {}

  void lock() noexcept { acquire(sharing::exclusive, forever, cancellation::ignored); }
  result<void> lock(deadline until) noexcept { return acquire(sharing::exclusive, until, cancellation::honoured); }
  [[nodiscard]] bool try_lock() noexcept { return try_acquire(sharing::exclusive); }
  [[nodiscard]] bool try_lock_until(deadline until) noexcept {
    return acquire(sharing::exclusive, until, cancellation::ignored).has_value();
  }
  template <typename Count, typename Period>
  [[nodiscard]] bool try_lock_for(std::chrono::duration<Count, Period> timeout) noexcept {
    return try_lock_until(timeout);
  }
  void unlock() noexcept { release(sharing::exclusive); }

  void lock_shared() noexcept { acquire(sharing::shared, forever, cancellation::ignored); }
  result<void> lock_shared(deadline until) noexcept { return acquire(sharing::shared, until, cancellation::honoured); }
  [[nodiscard]] bool try_lock_shared() noexcept { return try_acquire(sharing::shared); }
  [[nodiscard]] bool try_lock_shared_until(deadline until) noexcept {
    return acquire(sharing::shared, until, cancellation::ignored).has_value();
  }
  template <typename Count, typename Period>
  [[nodiscard]] bool try_lock_shared_for(std::chrono::duration<Count, Period> timeout) noexcept {
    return try_lock_shared_until(timeout);
  }
  void unlock_shared() noexcept { release(sharing::shared); }

 private:
  result<void> acquire(sharing mode, deadline until, cancellation cancel) noexcept {
    const detail::keep_caller_frame here;
    return wait_and_take(mode, until, cancel);
  }

  result<void> wait_and_take(sharing mode, deadline until, cancellation cancel) noexcept;
  bool try_acquire(sharing mode) noexcept;
  bool take(sharing mode) noexcept;
  void note_acquired(sharing mode) noexcept;
  void release(sharing mode) noexcept;
  void admit_waiters(std::uint32_t released) noexcept;

  detail::atomic<thread_id> holder_{0};  // first, as in a mutex. Of several readers it is one, or none
  detail::atomic<std::uint32_t> state_{0};
  detail::wait_queue queue_;
  detail::label name_;
};

class shared_timed_mutex : public shared_mutex {
 public:
  using shared_mutex::shared_mutex;
};

}  // namespace ldb
