#pragma once

#include <string>

#include "profiler/analysis/report.hpp"

namespace ldb::exporting {

// About one screen: what is too small to matter is summed up in a line.
std::string report_text(const analysis::report& report);

}  // namespace ldb::exporting
