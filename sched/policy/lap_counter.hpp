#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/clock.hpp"

namespace ldb::detail {

// Tells since when each thread of a run queue has had many turns. A lap is a number of rounds of the queue.
class lap_counter {
 public:
  void count_turn(std::size_t queue_length, instant now) noexcept {
    if (turns_left_in_round_-- > 0) return;
    turns_left_in_round_ = queue_length;
    if (++rounds_ % rounds_in_a_lap == 0) last_lap_began_ = std::exchange(lap_began_, now);
  }

  instant all_ran_since() const noexcept { return last_lap_began_; }

 private:
  static constexpr std::uint32_t rounds_in_a_lap = 32;

  std::size_t turns_left_in_round_ = 0;
  std::uint32_t rounds_ = 0;
  instant lap_began_ = 0;
  instant last_lap_began_ = 0;
};

}  // namespace ldb::detail
