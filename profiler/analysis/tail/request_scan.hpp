// The first pass of a report: which requests there were and how long they took, and what the second must know ahead.
#pragma once

#include <cstdint>
#include <istream>
#include <optional>
#include <vector>

#include "profiler/analysis/births.hpp"
#include "profiler/analysis/tail/places.hpp"
#include "profiler/analysis/tail/request_log.hpp"
#include "profiler/analysis/trace_pass.hpp"

namespace ldb::analysis {

struct request_scan {
  trace_facts facts;
  request_log finished;
  std::vector<std::uint64_t> counts;  // of those, by name id; it may be shorter than the names
  std::optional<finished_request> slowest;
  std::uint64_t incomplete = 0;  // requests of which the trace has only the begin or only the end

  generation_log generations;
  std::vector<span_set::span> stops;
  sample_log samples;
};

// Throws trace::format_error.
request_scan scan_requests(std::istream& input, unwinder& stacks, pass_hooks hooks = {});

}  // namespace ldb::analysis
