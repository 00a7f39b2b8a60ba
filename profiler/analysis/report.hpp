// Why the slow requests of a trace were slow. docs/ldbprof.md says how their time is divided.
#pragma once

#include <cstddef>
#include <cstdint>
#include <istream>
#include <optional>
#include <string>
#include <vector>

#include "profiler/analysis/blocking_graph.hpp"
#include "profiler/analysis/causes.hpp"
#include "profiler/analysis/delay_pass.hpp"
#include "profiler/analysis/functions.hpp"
#include "profiler/analysis/latency.hpp"
#include "profiler/analysis/zones.hpp"

namespace ldb::analysis {

struct report_options {
  std::optional<std::uint64_t> slow_ns{};  // else the trace's own setting, else one that adapts to each request name
  std::size_t window_events = default_window_events;
};

struct report {
  trace::process_info process;
  std::uint64_t duration_ns = 0;
  std::uint64_t events = 0;
  std::uint64_t lost_events = 0;
  bool has_loss = false;
  bool truncated = false;
  coverage covered;

  std::vector<request_summary> requests;
  std::uint64_t incomplete_requests = 0;
  std::optional<std::uint64_t> slow_ns;  // if one threshold was set for all names

  std::uint64_t delay_ns = 0;  // the latencies of the slow requests in all, which the causes sum to
  std::vector<cause> causes;

  // Only for a trace without requests. The longest total wait first.
  std::vector<blocking_graph::node> blocking_points;
  function_report functions;

  zone_report zones;

  std::vector<std::string> warnings;
};

// Reads the input twice, so it must be able to seek. Throws trace::format_error.
report build_report(std::istream& input, symbolizer& symbols, const report_options& options = {});

}  // namespace ldb::analysis
