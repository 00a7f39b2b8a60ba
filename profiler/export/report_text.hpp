#pragma once

#include <string>
#include <string_view>

#include "profiler/analysis/tail/report.hpp"
#include "profiler/export/style.hpp"

namespace ldb::exporting {

// About one screen: what is too small to matter is summed up in a line. `trace` is its path, for a shell.
std::string report_text(const analysis::report& report, std::string_view trace = "TRACE", style look = {});

// Its parts. Each line ends in a newline.
std::string header_text(const analysis::report& report);
std::string threshold_text(const analysis::report& report);
std::string notes_text(const analysis::report& report);  // after an empty line; empty if there are none

}  // namespace ldb::exporting
