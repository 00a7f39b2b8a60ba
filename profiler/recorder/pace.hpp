// How often the scanner ticks, and whether it spins in between.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/clock.hpp"

namespace ldb::detail {

struct pace {
  std::int64_t period = 0;
  bool spins = false;

  friend bool operator==(const pace&, const pace&) = default;
};

class pacer {
 public:
  static constexpr std::int64_t spinning_period = 5 * microsecond;
  static constexpr std::int64_t sleeping_period = 250 * microsecond;
  static constexpr std::int64_t shortest_sleep = 50 * microsecond;
  static constexpr std::int64_t idle_period = 20 * millisecond;

  struct situation {
    instant now = 0;
    bool has_frames = false;
    bool has_spare_cpu = false;
    bool was_crowded_out = false;  // the kernel kept taking the CPU from it
  };

  pacer(std::optional<std::int64_t> tick, std::int64_t sample_period) noexcept
      : tick_{tick}, sample_period_{sample_period} {}

  pace choose(const situation& seen) noexcept {
    // Without frames it only watches for long turns.
    if (!seen.has_frames)
      return {sample_period_ > 0 ? std::clamp(sample_period_ / 2, shortest_sleep, idle_period) : idle_period, false};
    if (tick_) return {*tick_ > 0 ? *tick_ : sleeping_period, *tick_ > 0 && *tick_ < shortest_sleep};

    // Other processes may want the CPU that this one has spare. It tries again after a while, ever more seldom.
    if (seen.was_crowded_out) {
      pause_ = std::clamp(2 * pause_, shortest_pause, longest_pause);
      next_try_ = seen.now + pause_;
    } else if (seen.now > next_try_ + longest_pause) {
      pause_ = 0;
    }
    return seen.has_spare_cpu && seen.now >= next_try_ ? pace{spinning_period, true} : pace{sleeping_period, false};
  }

 private:
  static constexpr std::int64_t shortest_pause = 500 * millisecond;
  static constexpr std::int64_t longest_pause = 16 * second;

  const std::optional<std::int64_t> tick_;
  const std::int64_t sample_period_;
  instant next_try_ = 0;
  std::int64_t pause_ = 0;
};

}  // namespace ldb::detail
