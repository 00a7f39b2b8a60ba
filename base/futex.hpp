#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <ldb/detail/atomic.hpp>

#include "base/clock.hpp"
#include "base/race_detector.hpp"

namespace ldb::detail {

// Lets one kernel thread sleep until another says so. The sleeper may destroy it as soon as it has taken the signal.
class futex_signal {
 public:
  void give() noexcept {
    // If the word is gone by the time of the call, some other futex gets a spurious wake-up, which all must tolerate.
    if (word_.exchange(given, release) == sleeping) call(FUTEX_WAKE_PRIVATE, 1, nullptr);
  }

  // False if the deadline came first.
  bool take(instant deadline = never) noexcept {
    for (std::uint32_t seen = empty; word_.compare_exchange_strong(seen, sleeping, acquire) || seen != given;) {
      if (deadline != never && monotonic_now() >= deadline) return false;
      // ThreadSanitizer holds a signal back until the next call that it intercepts, such as one for the time.
      const instant until = race_detector::is_present() ? std::min(deadline, monotonic_now() + signal_delay) : deadline;
      const timespec limit = to_timespec(until);
      call(FUTEX_WAIT_BITSET_PRIVATE, sleeping, until == never ? nullptr : &limit);
    }
    word_.exchange(empty, acquire);
    return true;
  }

 private:
  enum : std::uint32_t { empty, sleeping, given };

  static constexpr std::int64_t signal_delay = second;

  void call(int operation, std::uint32_t value, const timespec* limit) noexcept {
    const int saved_errno = errno;
    syscall(SYS_futex, &word_, operation, value, limit, nullptr, FUTEX_BITSET_MATCH_ANY);
    errno = saved_errno;
  }

  atomic<std::uint32_t> word_{empty};
};

}  // namespace ldb::detail
