#pragma once

#include <chrono>
#include <cstdint>
#include <ldb/detail/support.hpp>
#include <limits>
#include <type_traits>

namespace ldb {

// When a wait gives up. A duration counts from the moment of conversion, so one deadline can bound several waits.
// A wait whose deadline has passed still tries once. Anything over a century means never.
class deadline {
 public:
  using clock = std::chrono::steady_clock;

  constexpr deadline() noexcept = default;

  template <typename Count, typename Period>
  deadline(std::chrono::duration<Count, Period> timeout) noexcept : nanoseconds_{saturated(timeout)} {
    if (!is_forever()) nanoseconds_ += saturated(clock::now().time_since_epoch());
  }

  // A time on another clock is converted once, so later steps of that clock do not move the deadline.
  template <typename Clock, typename Duration>
  deadline(std::chrono::time_point<Clock, Duration> time) {
    if constexpr (std::is_same_v<Clock, clock>) {
      nanoseconds_ = saturated(time.time_since_epoch());
    } else {
      *this = deadline{wide_duration{time.time_since_epoch()} - wide_duration{Clock::now().time_since_epoch()}};
    }
  }

  constexpr bool is_forever() const noexcept { return nanoseconds_ == none; }
  bool expired() const noexcept { return !is_forever() && clock::now() >= time(); }
  constexpr clock::time_point time() const noexcept {
    return clock::time_point{std::chrono::nanoseconds{nanoseconds_}};
  }

  friend constexpr auto operator<=>(deadline, deadline) = default;

 private:
  using wide_duration = std::chrono::duration<long double, std::nano>;

  static constexpr std::int64_t none = std::numeric_limits<std::int64_t>::max();

  template <typename Count, typename Period>
  static constexpr std::int64_t saturated(std::chrono::duration<Count, Period> span) noexcept {
    constexpr double century_seconds = 3.2e9;
    const double seconds = std::chrono::duration<double>{span}.count();
    if (!(seconds > 0)) return 0;
    return seconds < century_seconds ? std::chrono::ceil<std::chrono::nanoseconds>(span).count() : none;
  }

  std::int64_t nanoseconds_ = none;
};

inline constexpr deadline forever{};

}  // namespace ldb
