// The recordings of a process. There may be several at once:
//
//   the standing one   from the first runtime or zone that finds LDB_PROFILE set, until exit
//   the started one    from ldb::profiler::start() until stop()
//   the guests         each for an ldbprof that has attached
//
// The workers record while there is any. All but start_profiling() wait for the drain, and so are not for a worker.
#pragma once

#include <cstddef>
#include <ldb/result.hpp>
#include <memory>
#include <string>

#include "profiler/recorder/flight/dump.hpp"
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

// As in <ldb/profiler.hpp>. An empty path is none.
result<void> start_recording(const std::string& path);
result<std::string> stop_recording();
result<std::string> save_dump(const std::string& path);

result<encoded_dump> take_dump();

// It lasts until it is ended, or the process exits. Either closes `bytes`.
result<std::shared_ptr<output>> begin_guest_recording(std::shared_ptr<destination> bytes);
void end_guest_recording(const output& guest);

}  // namespace ldb::detail
