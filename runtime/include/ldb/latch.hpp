#pragma once

#include <cstddef>
#include <ldb/deadline.hpp>
#include <ldb/detail/wait_queue.hpp>
#include <ldb/result.hpp>
#include <limits>

namespace ldb {

// Drop-in for std::latch.
class latch {
 public:
  constexpr explicit latch(std::ptrdiff_t expected, detail::label name = {}) noexcept
      : remaining_{expected}, name_{name} {}

  static constexpr std::ptrdiff_t max() noexcept { return std::numeric_limits<std::ptrdiff_t>::max(); }

  void count_down(std::ptrdiff_t count = 1) noexcept;
  [[nodiscard]] bool try_wait() const noexcept { return remaining_.load(detail::acquire) <= 0; }

  void wait() const noexcept { wait(0, forever, detail::cancellation::ignored); }
  result<void> wait(deadline until) const noexcept { return wait(0, until, detail::cancellation::honoured); }

  // The arrival counts even if the wait fails.
  void arrive_and_wait(std::ptrdiff_t count = 1) noexcept { wait(count, forever, detail::cancellation::ignored); }
  result<void> arrive_and_wait(deadline until) noexcept { return arrive_and_wait(1, until); }
  result<void> arrive_and_wait(std::ptrdiff_t count, deadline until) noexcept {
    return wait(count, until, detail::cancellation::honoured);
  }

 private:
  result<void> wait(std::ptrdiff_t arrivals, deadline until, detail::cancellation mode) const noexcept {
    const detail::keep_caller_frame here;
    return wait_for_zero(arrivals, until, mode);
  }

  result<void> wait_for_zero(std::ptrdiff_t arrivals, deadline until, detail::cancellation mode) const noexcept;

  mutable detail::wait_queue queue_;
  mutable detail::atomic<std::ptrdiff_t> remaining_;  // changed under the queue's lock
  detail::label name_;
};

}  // namespace ldb
