// When the process was stopped. The trace says only that it was continued, and says so a little late. The stop was a
// silence just before that: a time without any event, in which the scanner did not tick either.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "profiler/analysis/span_set.hpp"
#include "profiler/format/event.hpp"

namespace ldb::analysis {

class stop_finder {
 public:
  void add(const trace::event& happened) {
    if (happened.time - last_event_ >= least_stop_ns) silences_.push_back({last_event_, happened.time});
    last_event_ = happened.time;
    if (happened.kind < trace::event_kind::scanner_gap) return;
    if (happened.kind == trace::event_kind::continued) continued_.push_back(happened.time);
    if (happened.kind == trace::event_kind::scanner_gap && happened.time >= happened.object + least_stop_ns)
      gaps_.add(happened.object, happened.time);
  }

  std::vector<span_set::span> finish() const {
    std::vector<span_set::span> stops;
    for (span_set::span silence : silences_) {
      const auto told = std::ranges::lower_bound(continued_, silence.end);
      if (told == continued_.end() || *told - silence.end > longest_telling_ns) continue;
      const span_set::span* const gap = gaps_.touching(silence.end - 1, silence.end - 1);
      if (gap == nullptr) continue;
      silence.start = std::max(silence.start, gap->start);
      if (silence.end - silence.start >= least_stop_ns) stops.push_back(silence);
    }
    return stops;
  }

 private:
  static constexpr std::uint64_t least_stop_ns = 1'000'000;
  static constexpr std::uint64_t longest_telling_ns = 20'000'000;

  std::uint64_t last_event_ = 0;
  std::vector<span_set::span> silences_;
  span_set gaps_;
  std::vector<std::uint64_t> continued_;
};

}  // namespace ldb::analysis
