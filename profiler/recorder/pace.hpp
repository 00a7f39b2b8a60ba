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

// How much a recording may spend on the scanner, from the least up.
enum class effort : std::uint8_t {
  least,   // for a flight recording
  modest,  // it never spins
  full,
  keen,  // for a moment, while something deviates
};

class pacer {
 public:
  static constexpr std::int64_t spinning_period = 5 * microsecond;
  static constexpr std::int64_t sleeping_period = 250 * microsecond;
  static constexpr std::int64_t keen_period = 100 * microsecond;
  static constexpr std::int64_t shortest_sleep = 50 * microsecond;
  static constexpr std::int64_t idle_period = 20 * millisecond;

  struct situation {
    instant now = 0;
    bool has_frames = false;
    bool has_spare_cpu = false;
    bool was_crowded_out = false;  // the kernel kept taking the CPU from it
    effort wanted = effort::full;
  };

  // With the least effort, it has to catch only what makes a request take `slow`.
  pacer(std::optional<std::int64_t> tick, std::int64_t sample_period, std::int64_t slow = 0) noexcept
      : tick_{tick},
        sample_period_{sample_period},
        thrifty_period_{std::clamp(slow / 2, sleeping_period, longest_thrifty_period)} {}

  pace choose(const situation& seen) noexcept {
    // Without frames it only watches for long turns.
    const std::int64_t shortest = seen.wanted == effort::least ? thrifty_period_ : shortest_sleep;
    if (!seen.has_frames)
      return {sample_period_ > 0 ? std::clamp(sample_period_ / 2, shortest, idle_period) : idle_period, false};
    if (tick_ == 0) return {sleeping_period, false};
    if (tick_) {
      const std::int64_t least = seen.has_spare_cpu || *tick_ < shortest_sleep ? microsecond : shortest_sleep;
      const std::int64_t period = seen.wanted == effort::keen ? std::max(*tick_ / 4, least) : *tick_;
      return {period, period < shortest_sleep};
    }
    if (seen.wanted < effort::full) return {seen.wanted == effort::least ? thrifty_period_ : sleeping_period, false};

    // Other processes may want the CPU that this one has spare. It tries again after a while, ever more seldom.
    if (seen.was_crowded_out) {
      pause_ = std::clamp(2 * pause_, shortest_pause, longest_pause);
      next_try_ = seen.now + pause_;
    } else if (seen.now > next_try_ + longest_pause) {
      pause_ = 0;
    }
    if (seen.has_spare_cpu && seen.now >= next_try_) return {spinning_period, true};
    return {seen.wanted == effort::keen ? keen_period : sleeping_period, false};
  }

 private:
  static constexpr std::int64_t longest_thrifty_period = 5 * millisecond;
  static constexpr std::int64_t shortest_pause = 500 * millisecond;
  static constexpr std::int64_t longest_pause = 16 * second;

  const std::optional<std::int64_t> tick_;
  const std::int64_t sample_period_;
  const std::int64_t thrifty_period_;
  instant next_try_ = 0;
  std::int64_t pause_ = 0;
};

}  // namespace ldb::detail
