// Recording from inside the program, whatever LDB_PROFILE says.
//
//   ldb::profiler::start("import.ldb");
//   import_everything();
//   ldb::profiler::stop();
//
// Any thread may call these, but no signal handler. Each waits for some milliseconds, as ldb::blocking() does, and
// holds up no worker.
#pragma once

#include <ldb/detail/path_view.hpp>
#include <ldb/result.hpp>
#include <string>
#include <system_error>
#include <type_traits>

namespace ldb::profiler {

// They can also fail as opening or writing a file does.
enum class errc {
  already_started = 1,
  not_started,
  not_in_flight_mode,
  too_many_dumps,  // ten may come at once, and then one a second
  dump_too_large,  // for LDB_DUMP_LIMIT
  recorder_ended,  // the process is exiting, or the recorder ran out of memory
};

std::error_code make_error_code(errc error) noexcept;

// Records everything until stop() or the process's exit. Without a path it uses LDB_OUTPUT's, with a number if this
// process has used that before.
result<void> start();
result<void> start(detail::path_view path);

// Completes what start() began, or else what LDB_PROFILE did. Gives the trace's path, which is empty for a flight
// recording.
result<std::string> stop();

// Under LDB_PROFILE=flight: writes the recent past as a trace, and gives its path. Without one it takes the next
// number.
result<std::string> dump();
result<std::string> dump(detail::path_view path);

}  // namespace ldb::profiler

template <>
struct std::is_error_code_enum<ldb::profiler::errc> : std::true_type {};
