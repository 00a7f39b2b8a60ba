#include "base/clock.hpp"

#include <chrono>
#include <thread>

#include "base/file.hpp"

namespace ldb::detail {
namespace {

struct reading {
  instant time = 0;
  std::uint64_t cycles = 0;
};

// Of several tries, the one that was disturbed least.
reading read_both_clocks() noexcept {
  reading best;
  std::uint64_t best_width = std::numeric_limits<std::uint64_t>::max();
  for (int attempt = 0; attempt < 16; ++attempt) {
    const std::uint64_t start = cycle_count_after_loads();
    const instant time = monotonic_now();
    const std::uint64_t width = cycle_count_after_loads() - start;
    if (width < best_width) {
      best_width = width;
      best = {time, start + width / 2};
    }
  }
  return best;
}

// The kernel withdraws the counter from this list when it finds that it drifts or differs between CPUs.
bool kernel_trusts_counter() {
  const std::string sources =
      " " + read_small_file("/sys/devices/system/clocksource/clocksource0/available_clocksource");
  return sources.find(" tsc ") != std::string::npos;
}

}  // namespace

tick_clock tick_clock::calibrated() {
  tick_clock clock;
  if (!kernel_trusts_counter()) return clock;
  const reading start = read_both_clocks();
  std::this_thread::sleep_for(std::chrono::milliseconds{2});
  const reading end = read_both_clocks();
  if (end.cycles <= start.cycles) return clock;
  clock.counts_cycles_ = true;
  const auto elapsed = static_cast<__uint128_t>(end.time - start.time);
  clock.scale_ = static_cast<std::uint64_t>((elapsed << scale_bits) / (end.cycles - start.cycles));
  return clock;
}

}  // namespace ldb::detail
