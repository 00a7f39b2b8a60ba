// Why the slow requests of a trace were slow. docs/analysis.md says how their time is divided.
#pragma once

#include <cstddef>
#include <cstdint>
#include <istream>
#include <optional>
#include <string>
#include <vector>

#include "profiler/analysis/blocking_graph.hpp"
#include "profiler/analysis/decisions.hpp"
#include "profiler/analysis/functions.hpp"
#include "profiler/analysis/tail/charts.hpp"
#include "profiler/analysis/tail/timeline.hpp"
#include "profiler/analysis/zones.hpp"

namespace ldb::analysis {

struct report_options {
  std::optional<std::uint64_t> slow_ns{};  // else the trace's own setting, else one that adapts to each request name
  std::optional<std::size_t> window_events{};

  // Which requests get a timeline: the slowest, a sample of the other slow ones, and one by its id.
  std::size_t slowest_timelines = 0;
  std::size_t sampled_timelines = 0;
  std::optional<std::uint64_t> timeline_of{};

  bool with_pictures = false;  // the stacks, the charts and the graph
};

// A part of the delay, with all the frames of its culprit.
struct delay_stack {
  std::size_t cause = 0;
  std::size_t part = 0;  // of that cause
  std::string request;   // the name of those that were delayed
  call_site code;
  std::string library_call;  // as in sampled_place
  std::string innermost;
  std::uint64_t delay_ns = 0;
};

// The blocking graph, weighted by the delay.
struct delay_graph {
  blocking_graph graph;
  std::vector<std::uint64_t> suffered_ns;  // by node: slow requests waited there, or for a worker after it
  std::vector<std::uint64_t> waited_ns;    // by node: a culprit's wait there caused it
  std::vector<std::uint64_t> ran_ns;       // by edge: a culprit's code on it caused it
};

struct report {
  trace::process_info process;
  std::uint64_t duration_ns = 0;
  std::uint64_t events = 0;
  std::uint64_t lost_events = 0;
  bool has_loss = false;
  bool truncated = false;
  coverage covered;

  std::vector<request_summary> requests;  // the name with the most delay first
  std::uint64_t incomplete_requests = 0;
  std::optional<std::uint64_t> slow_ns;  // if one threshold was set for all names
  std::optional<finished_request> slowest;

  std::uint64_t delay_ns = 0;  // what the slow requests took beyond typical ones, which the causes sum to
  std::vector<cause> causes;

  // As the options ask. The slowest and the largest first.
  std::vector<timeline> timelines;
  std::vector<delay_stack> stacks;
  latency_charts charts;
  delay_graph graph;

  // Only for a trace without requests. The longest total wait first.
  std::vector<blocking_graph::node> blocking_points;
  function_report functions;

  zone_report zones;
  std::vector<named_decision> decisions;  // of an adaptive recording, in order of time

  std::vector<std::string> warnings;
};

// Reads the input more than once, so it must be able to seek. Throws trace::format_error.
report build_report(std::istream& input, symbolizer& symbols, const report_options& options = {});

}  // namespace ldb::analysis
