#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace ldb::analysis {

// Spans of time, added in order of their ends. Those that overlap become one.
class span_set {
 public:
  struct span {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
  };

  void add(std::uint64_t start, std::uint64_t end) {
    start = std::min(start, end);
    for (; !spans_.empty() && spans_.back().end > start; spans_.pop_back()) {
      start = std::min(start, spans_.back().start);
      end = std::max(end, spans_.back().end);
    }
    spans_.push_back({start, end});
  }

  void cut_last_at(std::uint64_t time) {
    if (!spans_.empty()) spans_.back().end = std::clamp(time, spans_.back().start, spans_.back().end);
  }

  // The first that ends after `from`, if it starts by `to`. Else null.
  const span* touching(std::uint64_t from, std::uint64_t to) const {
    const auto found = std::ranges::upper_bound(spans_, from, {}, &span::end);
    return found != spans_.end() && found->start <= to ? &*found : nullptr;
  }

 private:
  std::vector<span> spans_;
};

}  // namespace ldb::analysis
