#pragma once

#include <string>

#include "profiler/analysis/tail/report.hpp"
#include "profiler/export/style.hpp"

namespace ldb::exporting {

// The report's first timeline, with its culprits' calls on the same scale.
std::string timeline_text(const analysis::report& report, style look = {});

}  // namespace ldb::exporting
