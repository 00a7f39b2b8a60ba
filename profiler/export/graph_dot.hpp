#pragma once

#include <string>

#include "profiler/analysis/blocking_graph.hpp"

namespace ldb::exporting {

std::string graph_dot(const analysis::blocking_graph& graph);

}  // namespace ldb::exporting
