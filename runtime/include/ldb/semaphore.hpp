#pragma once

#include <chrono>
#include <cstddef>
#include <ldb/deadline.hpp>
#include <ldb/detail/wait_queue.hpp>
#include <ldb/result.hpp>
#include <limits>

namespace ldb {

// Drop-in for std::counting_semaphore. Permits go to the waiters in order. A failed wait takes none.
class semaphore {
 public:
  constexpr explicit semaphore(std::ptrdiff_t permits, detail::label name = {}) noexcept
      : permits_{permits}, name_{name} {}

  static constexpr std::ptrdiff_t max() noexcept { return std::numeric_limits<std::ptrdiff_t>::max(); }

  void acquire() noexcept { acquire(forever, detail::cancellation::ignored); }
  result<void> acquire(deadline until) noexcept { return acquire(until, detail::cancellation::honoured); }

  [[nodiscard]] bool try_acquire() noexcept;

  template <typename Count, typename Period>
  [[nodiscard]] bool try_acquire_for(std::chrono::duration<Count, Period> timeout) noexcept {
    return try_acquire_until(timeout);
  }

  [[nodiscard]] bool try_acquire_until(deadline until) noexcept {
    return acquire(until, detail::cancellation::ignored).has_value();
  }

  void release(std::ptrdiff_t permits = 1) noexcept;

 private:
  result<void> acquire(deadline until, detail::cancellation mode) noexcept {
    const detail::keep_caller_frame here;
    return wait_for_permit(until, mode);
  }

  result<void> wait_for_permit(deadline until, detail::cancellation mode) noexcept;

  detail::wait_queue queue_;
  std::ptrdiff_t permits_;  // under the queue's lock
  detail::label name_;
};

}  // namespace ldb
