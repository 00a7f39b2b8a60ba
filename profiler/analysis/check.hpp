// Whether a trace's events could have happened. docs/ldbprof.md lists the invariants.
#pragma once

#include <cstddef>
#include <cstdint>
#include <istream>
#include <string>
#include <vector>

#include "profiler/analysis/trace_pass.hpp"

namespace ldb::analysis {

struct violation {
  std::uint64_t event_number = 0;  // counted from one; zero for a zone or a sample
  std::uint64_t time = 0;
  std::uint16_t worker = 0;
  std::string text;
};

struct check_result {
  static constexpr std::size_t max_listed = 20;

  trace_facts facts;
  std::uint64_t zone_edges = 0;
  std::uint64_t samples = 0;
  std::uint64_t violations = 0;
  std::vector<violation> first_violations;
  std::uint64_t unchecked_events = 0;  // those that came while some worker was losing events
};

// Throws trace::format_error.
check_result check_trace(std::istream& input);

}  // namespace ldb::analysis
