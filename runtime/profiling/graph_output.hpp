// The blocking graph goes to ldbprof as a small trace, and comes back as DOT with names. Without ldbprof, its nodes
// show modules and offsets.
#pragma once

#include <string>

namespace ldb::detail {

// For LDB_GRAPH. `ldbprof` is as for run_ldbprof().
void save_blocking_graph(const std::string& path, const std::string& ldbprof);

}  // namespace ldb::detail
