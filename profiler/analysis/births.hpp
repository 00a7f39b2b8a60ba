// When a call began. Its event gives only its generation, so the birth lies between that and the next generation.
//
// 1. In a gap of the scanner's, a call gets the latest birth that is possible. Otherwise one of 2 µs would seem as long
//    as the gap.
// 2. Where the scanner's own events may have been lost, there may have been a gap.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "profiler/analysis/arithmetic.hpp"
#include "profiler/analysis/span_set.hpp"
#include "profiler/format/event.hpp"

namespace ldb::analysis {

struct birth {
  std::uint64_t estimate = 0;
  std::uint64_t latest = 0;
  std::uint64_t tick_ns = 0;
  bool is_in_gap = false;  // then the estimate is the latest, and the call may be much longer than it says
};

// Give it every event of one pass, and ask it afterwards.
class generation_log {
 public:
  void add(const trace::event& happened) {
    using enum trace::event_kind;
    if (happened.kind == ticks) add_ticks(happened);
    if (happened.kind == scanner_gap) add_gap(happened);
    if (happened.kind == ticks || happened.kind == scanner_gap) last_heard_ = happened.time;
    if (happened.worker != trace::no_worker) return;
    if (happened.kind == loss_begin) unheard_since_ = std::min(unheard_since_, last_heard_);
    if (happened.kind == loss_end && unheard_since_ != never) {
      gaps_.add(unheard_since_, happened.time);
      unheard_since_ = never;
    }
  }

  // The trace may have ended in a gap, which the scanner never got to tell of.
  void cut_short() { unheard_since_ = std::min(unheard_since_, last_heard_); }

  // By when the scanner had begun the next one. A switch or a logged return of the thread may have done so sooner.
  std::uint64_t next_after(std::uint64_t generation) const {
    if (stretches_.empty() || generation >= unheard_since_) return never;
    const stretch& pace = stretch_at(generation);
    std::uint64_t next = std::max(generation, pace.start) + pace.tick_ns;
    if (const auto* const gap = gaps_.touching(generation, generation)) next = std::max(next, gap->end);
    return next;
  }

  birth estimate(std::uint64_t generation, std::uint64_t latest, bool by_worker) const {
    const std::uint64_t tick_ns = stretches_.empty() ? 0 : stretch_at(generation).tick_ns;
    if (latest - generation > ticks_in_narrow_birth * tick_ns) return {latest, latest, tick_ns, true};
    return {by_worker ? generation : generation + (latest - generation) / 2, latest, tick_ns, false};
  }

  // The scanner may have been descheduled between seeing something and telling of it at `told`.
  std::uint64_t earliest_sighting(std::uint64_t told) const {
    const span_set::span* const gap = gaps_.touching(told, told);
    return std::min(gap != nullptr ? gap->start : told, unheard_since_);
  }

 private:
  static constexpr std::uint64_t ticks_in_narrow_birth = 2;
  static constexpr std::uint64_t prompt_telling_ns = 20'000;
  static constexpr std::uint64_t longest_tick_ns = std::uint64_t{1} << 60;  // so that sums cannot wrap

  struct stretch {
    std::uint64_t start = 0;
    std::uint64_t tick_ns = 0;  // as measured, or else as aimed at
  };

  void add_ticks(const trace::event& happened) {
    const std::uint64_t measured = std::min(happened.other, longest_tick_ns);
    if (!stretches_.empty() && measured != 0) stretches_.back().tick_ns = measured;
    stretches_.push_back({happened.time, happened.object != 0 ? std::min(happened.object, longest_tick_ns) : measured});
  }

  // A gap is told of a moment after the generation that ends it, and that one may start another. They stay two.
  void add_gap(const trace::event& happened) {
    if (happened.object > last_gap_start_ && last_gap_end_ - happened.object < prompt_telling_ns)
      gaps_.cut_last_at(happened.object);
    last_gap_start_ = happened.object;
    last_gap_end_ = happened.time;
    gaps_.add(happened.object, happened.time);
  }

  const stretch& stretch_at(std::uint64_t time) const {
    const auto after = std::ranges::upper_bound(stretches_, time, {}, &stretch::start);
    return after == stretches_.begin() ? *after : after[-1];
  }

  std::vector<stretch> stretches_;
  span_set gaps_;
  std::uint64_t last_gap_start_ = 0;
  std::uint64_t last_gap_end_ = 0;
  std::uint64_t last_heard_ = 0;
  std::uint64_t unheard_since_ = never;
};

}  // namespace ldb::analysis
