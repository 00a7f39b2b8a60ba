// How closely the recording looked: what the scanner achieved, what the kernel did to workers, and what was dropped.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "profiler/analysis/arithmetic.hpp"
#include "profiler/format/event.hpp"

namespace ldb::analysis {

class coverage {
 public:
  // The scanner's time in one mode, outside its gaps.
  struct mode {
    double time_ns = 0;
    double ticks = 0;

    // Two real ticks, or zero if it was never measured in this mode.
    std::uint64_t resolution_ns() const noexcept {
      return ticks > 0 ? static_cast<std::uint64_t>(std::llround(2 * time_ns / ticks)) : 0;
    }
  };

  bool has_frames = false;  // some of the code was built to log its calls
  bool logs_every_call = false;
  bool reads_frames = false;
  mode spinning;
  mode sleeping;
  std::uint64_t gaps = 0;  // only those while the scanner was not dormant
  std::uint64_t gap_ns = 0;

  std::uint64_t deschedules = 0;  // the kernel preempted a worker
  std::uint64_t migrations = 0;

  std::uint64_t lost_calls = 0;
  std::uint64_t lost_zone_edges = 0;
  std::uint64_t lost_samples = 0;
  std::uint64_t lost_kernel_switches = 0;

  bool starts_midway = false;
  std::uint64_t start_time = 0;  // from which on it is whole, but for these:
  std::uint64_t skipped_ns = 0;

  // Zero if no tick was measured.
  std::uint64_t coarsest_ns() const noexcept { return std::max(spinning.resolution_ns(), sleeping.resolution_ns()); }
  std::uint64_t finest_ns() const noexcept {
    const std::uint64_t least = std::min(spinning.resolution_ns(), sleeping.resolution_ns());
    return least != 0 ? least : coarsest_ns();
  }

  double gap_share() const noexcept {
    const auto in_gaps = static_cast<double>(gap_ns);
    return gap_ns == 0 ? 0 : in_gaps / (in_gaps + spinning.time_ns + sleeping.time_ns);
  }

  void add(const trace::event& happened) noexcept {
    using enum trace::event_kind;
    if (happened.kind < call) return;
    if (happened.kind == call) has_frames = true;
    if (happened.kind == ticks) add_ticks(happened);
    if (happened.kind == scanner_gap) add_gap(happened);
    if (happened.kind == worker_delay || (happened.kind == worker_off && happened.detail != 0)) ++deschedules;
    if (happened.kind == worker_on && happened.detail != 0) ++migrations;
    if (happened.kind == details_lost) add_loss(static_cast<trace::detail_kind>(happened.detail), happened.object);
    if (happened.kind == skip_begin) skip_start_ = happened.time;
    if (happened.kind == skip_end) end_skip(happened.time);
  }

 private:
  void end_skip(std::uint64_t now) noexcept {
    if (skip_start_ == never) return;
    const std::uint64_t start = std::exchange(skip_start_, never);
    if (starts_midway && !std::exchange(has_started_, true)) {
      start_time = now;
    } else {
      add_to(skipped_ns, now - start);
    }
  }

  // An event gives the mean of the stretch before it, and the mode of the stretch after it.
  void add_ticks(const trace::event& happened) noexcept {
    if (stretch_start_ != never && happened.other != 0) {
      const std::uint64_t length = happened.time - stretch_start_;
      const auto ticking = static_cast<double>(length - std::min(length, stretch_gaps_ns_));
      mode& past = spins_ ? spinning : sleeping;
      past.time_ns += ticking;
      past.ticks += ticking / static_cast<double>(happened.other);
    }
    stretch_start_ = happened.time;
    stretch_gaps_ns_ = 0;
    spins_ = (happened.detail & trace::scanner_spins) != 0;
    has_frames = true;
    logs_every_call |= happened.object == 0;
    reads_frames |= (happened.detail & trace::scanner_reads_frames) != 0;
  }

  void add_gap(const trace::event& happened) noexcept {
    const std::uint64_t length = happened.time - std::min(happened.object, happened.time);
    add_to(stretch_gaps_ns_, length);
    if (happened.detail != 0) return;
    ++gaps;
    add_to(gap_ns, length);
  }

  void add_loss(trace::detail_kind what, std::uint64_t count) noexcept {
    if (what == trace::detail_kind::calls) add_to(lost_calls, count);
    if (what == trace::detail_kind::zones) add_to(lost_zone_edges, count);
    if (what == trace::detail_kind::samples) add_to(lost_samples, count);
    if (what == trace::detail_kind::kernel_switches) add_to(lost_kernel_switches, count);
  }

  std::uint64_t stretch_start_ = never;
  std::uint64_t stretch_gaps_ns_ = 0;
  bool spins_ = false;
  std::uint64_t skip_start_ = never;
  bool has_started_ = false;
};

}  // namespace ldb::analysis
