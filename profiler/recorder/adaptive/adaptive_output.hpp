// Writes a trace that has more of what deviates, and less of what is hot and stable. docs/always-on.md has the rules.
//
//   zones ----> zone_filter -----------------> the trace
//   events ---> timeline_watch --> slicer ---> the trace
//
// The first two measure everything, also what is then left out. So a path that is sampled can still raise an alarm.
// They tell the deviation_finder, which drives the focus, and the heat_gauge, which says what to sample.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "profiler/recorder/adaptive/timeline_watch.hpp"
#include "profiler/recorder/output.hpp"

namespace ldb::detail {

struct adaptive_settings {
  std::size_t queue_bytes = 0;
  std::function<std::int64_t(effort)> tick_with;  // as the scanner's
  atomic<bool>* switch_of_details = nullptr;
};

class adaptive_output final : public output {
 public:
  adaptive_output(std::shared_ptr<destination> bytes, trace::process_info process, adaptive_settings settings);

  effort wanted_effort() const noexcept override { return focus_.is_active() ? effort::keen : effort::modest; }
  void add(const trace::sample& taken) override { timeline_.add(taken); }
  void add(const trace::zone_run& run) override;
  void add(const event_batch& batch) override;
  void end_pass(std::uint64_t now) override;
  void finish(std::uint64_t now, const trace::graph_summary& graph) override;

 private:
  void review_heat(std::uint64_t now);

  const adaptive_settings settings_;
  path_table paths_;
  deviation_finder deviations_{paths_};
  heat_gauge heat_{paths_, deviations_};
  focus focus_;
  omission_log omitted_;
  const adaptive_parts parts_{paths_, deviations_, heat_, focus_, omitted_};

  zone_filter zones_;
  slicer slices_;
  timeline_watch timeline_;

  std::uint64_t window_start_ = 0;
  std::uint64_t last_writing_ = 0;
  std::uint64_t last_tally_ = 0;
  bool has_sliced_ = false;
};

}  // namespace ldb::detail
