// Functions, long turns and zones, as commands of their own and as parts of the report.
#pragma once

#include <cstddef>
#include <string>

#include "profiler/analysis/functions.hpp"
#include "profiler/analysis/zones.hpp"

namespace ldb::exporting {

struct function_view {
  std::size_t rows = 20;
  std::size_t sites = 3;      // under each function
  bool is_selection = false;  // the user asked for some functions only
};

std::string functions_text(const analysis::trace_facts& facts, const analysis::function_report& report,
                           const function_view& view = {});
std::string zones_text(const analysis::trace_facts& facts, const analysis::zone_report& report, bool as_tree,
                       std::size_t rows);

// ", calls resolved to 10 µs". Empty if no code logs its calls.
std::string resolution_text(const analysis::coverage& covered);

// For the report. Each ends in an empty line, or is empty.
std::string slowest_functions_text(const analysis::coverage& covered, const analysis::function_report& report);
std::string top_zones_text(const analysis::zone_report& report);

}  // namespace ldb::exporting
