#pragma once

#include <string>

#include "profiler/analysis/tail/report.hpp"

namespace ldb::exporting {

// docs/ldbprof.md lists the keys. The text is plain ASCII, and invalid UTF-8 in a name becomes U+FFFD.
std::string report_json(const analysis::report& report);
std::string timeline_json(const analysis::report& report);  // its first
std::string functions_json(const analysis::trace_facts& facts, const analysis::function_report& report);
std::string zones_json(const analysis::trace_facts& facts, const analysis::zone_report& report, bool with_tree);

}  // namespace ldb::exporting
