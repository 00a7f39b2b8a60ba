#pragma once

#include <cstdint>
#include <ctime>
#include <limits>

#include "base/x86_64/cpu.hpp"

namespace ldb::detail {

// Nanoseconds on CLOCK_MONOTONIC, which is std::chrono::steady_clock.
using instant = std::int64_t;
inline constexpr instant never = std::numeric_limits<instant>::max();

inline constexpr std::int64_t microsecond = 1'000;
inline constexpr std::int64_t millisecond = 1'000'000;
inline constexpr std::int64_t second = 1'000'000'000;

constexpr std::int64_t to_nanoseconds(const timespec& time) noexcept { return time.tv_sec * second + time.tv_nsec; }
constexpr timespec to_timespec(std::int64_t nanoseconds) noexcept {
  return {nanoseconds / second, nanoseconds % second};
}

inline std::int64_t read_clock(clockid_t clock) noexcept {
  timespec time{};
  clock_gettime(clock, &time);
  return to_nanoseconds(time);
}

inline instant monotonic_now() noexcept { return read_clock(CLOCK_MONOTONIC); }

// The cheapest clock that agrees between CPUs: the time-stamp counter where the kernel trusts it, else CLOCK_MONOTONIC.
class tick_clock {
 public:
  // The monotonic clock, which needs no calibration.
  constexpr tick_clock() = default;

  // Takes two milliseconds.
  static tick_clock calibrated();

  // For the moment before this thread does something that others will see.
  std::uint64_t before() const noexcept { return counts_cycles_ ? cycle_count() : monotonic_now(); }

  // For the moment after this thread saw what another did.
  std::uint64_t after() const noexcept { return counts_cycles_ ? cycle_count_after_loads() : monotonic_now(); }

  bool counts_cycles() const noexcept { return counts_cycles_; }

  std::uint64_t ticks_in(std::int64_t nanoseconds) const noexcept {
    return static_cast<std::uint64_t>((static_cast<__uint128_t>(nanoseconds) << scale_bits) / scale_);
  }

  // Zero if `end` is not later than `start`.
  std::uint64_t nanoseconds_between(std::uint64_t start, std::uint64_t end) const noexcept {
    return end > start ? static_cast<std::uint64_t>((__uint128_t{end - start} * scale_) >> scale_bits) : 0;
  }

 private:
  static constexpr int scale_bits = 32;

  bool counts_cycles_ = false;
  std::uint64_t scale_ = std::uint64_t{1} << scale_bits;  // nanoseconds per tick, in fixed point
};

}  // namespace ldb::detail
