// The one recording of a process: from the first runtime or zone that finds LDB_PROFILE or LDB_GRAPH set, until exit.
#pragma once

#include <cstddef>
#include <string>

#include "runtime/settings.hpp"
#include "sched/observer.hpp"

namespace ldb::detail {

// Without what belongs to a runtime.
trace::process_info describe_process();

// Starts what the variables ask for, unless it has started already. If the trace cannot be written it says so, and the
// program runs without. Gives how a new runtime's workers must observe.
observation start_profiling(const environment& variables, std::size_t workers, const std::string& io_backend);

// For a zone that finds no recording. Gives whether there is one now; if not, zones stop asking.
bool start_profiling_for_zones() noexcept;

}  // namespace ldb::detail
