#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

namespace ldb::analysis {

// How long each worker waited for a CPU. A delay is spread evenly over the window in which it is known to lie.
class delay_log {
 public:
  // One worker's come in order of time.
  void add(std::uint16_t worker, std::uint64_t start, std::uint64_t end, std::uint64_t delay_ns) {
    std::vector<window>& windows = workers_[worker];
    const window last = windows.empty() ? window{} : windows.back();
    start = std::max(start, last.end);
    if (start < end) windows.push_back({start, end, last.before_ns + last.delay_ns, std::min(delay_ns, end - start)});
  }

  std::uint64_t between(std::uint16_t worker, std::uint64_t from, std::uint64_t to) const {
    const auto found = workers_.find(worker);
    if (found == workers_.end() || from >= to) return 0;
    return std::min(until(found->second, to) - until(found->second, from), to - from);
  }

 private:
  struct window {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    std::uint64_t before_ns = 0;  // the sum of the earlier delays
    std::uint64_t delay_ns = 0;
  };

  static std::uint64_t until(const std::vector<window>& windows, std::uint64_t time) {
    const auto after = std::ranges::upper_bound(windows, time, {}, &window::start);
    if (after == windows.begin()) return 0;
    const window& last = after[-1];
    const __uint128_t passed = std::min(time, last.end) - last.start;
    return last.before_ns + static_cast<std::uint64_t>(passed * last.delay_ns / (last.end - last.start));
  }

  std::map<std::uint16_t, std::vector<window>> workers_;
};

}  // namespace ldb::analysis
