// The first pass of a report: which requests there were, and how long they took.
#pragma once

#include <cstdint>
#include <istream>

#include "profiler/analysis/request_log.hpp"
#include "profiler/analysis/trace_pass.hpp"

namespace ldb::analysis {

struct request_scan {
  trace_facts facts;
  request_log finished;
  std::uint64_t incomplete = 0;  // requests of which the trace has only the begin or only the end
};

// Throws trace::format_error.
request_scan scan_requests(std::istream& input, const pass_hooks& hooks = {});

}  // namespace ldb::analysis
