#include "runtime/profiling/session.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>
#include <ldb/zone.hpp>
#include <mutex>
#include <system_error>

#include "base/check.hpp"
#include "base/cpu_count.hpp"
#include "base/fork.hpp"
#include "base/immortal.hpp"
#include "profiler/recorder/dictionary.hpp"
#include "profiler/recorder/loaded_modules.hpp"
#include "profiler/recorder/recorder.hpp"
#include "runtime/profiling/graph_output.hpp"
#include "runtime/profiling/ldbprof.hpp"
#include "runtime/profiling/zones.hpp"
#include "sched/blocking_graph.hpp"

namespace ldb::detail {
namespace {

namespace fs = std::filesystem;

struct session {
  std::mutex mutex;
  observation observing;
  bool tried_to_record = false;
  fs::path trace_path;  // absolute, for the program may change its folder; empty if there is nothing to report on
  fs::path graph_path;
  std::string ldbprof;
};

session& the_session() {
  static immortal<session> instance;
  return *instance;
}

// A child that starts a runtime makes a recording of its own.
const in_forked_child leave_parents_session{[] {
  recording.store(false, relaxed);
  zones_may_record.store(false, relaxed);
  start_afresh(the_session());
}};

fs::path absolute_path(const fs::path& path) {
  std::error_code failed;
  const fs::path whole = fs::absolute(path, failed);
  return failed ? path : whole;
}

// As short as it can be from the present folder.
std::string shown(const fs::path& path) {
  std::error_code failed;
  const fs::path relative = path.lexically_relative(fs::current_path(failed));
  const bool is_plain = !relative.empty() && *relative.begin() != ".." && !relative.string().starts_with('-');
  return (is_plain ? relative : path).string();
}

void finish_at_exit() {
  session& state = the_session();
  const std::lock_guard lock{state.mutex};
  if (recorder* const active = active_recorder()) active->finish(blocking_graph::of_process().summary());
  if (!state.graph_path.empty()) save_blocking_graph(shown(state.graph_path), state.ldbprof);
  if (state.trace_path.empty()) return;

  const std::string trace = shown(state.trace_path);
  if (run_ldbprof(state.ldbprof, {"report", trace}, -1, STDERR_FILENO) == ldbprof_outcome::not_found)
    warn("ldbprof was not found (LDB_PROF names it). For the report, run: ldbprof report " + as_shell_word(trace));
}

// A child that inherits LDB_OUTPUT finds its parent's trace locked, and takes a name with its process id in it.
unique_fd open_trace(fs::path& path) {
  for (bool is_second_choice = false;; is_second_choice = true) {
    unique_fd file{open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666)};
    if (!file || !fs::is_regular_file(path)) return file;
    if (flock(file.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK || is_second_choice)
      return ftruncate(file.get(), 0) == 0 ? std::move(file) : unique_fd{};
    const fs::path taken = path;
    path.replace_extension(std::to_string(getpid()) + taken.extension().string());
    warn("another process records to " + in_quotes(shown(taken)) + ", so this one uses " + in_quotes(shown(path)));
  }
}

void start_recording(session& state, const environment& variables, trace::process_info process) {
  fs::path path = variables.output;
  std::error_code ignored;
  if (path.empty() || fs::is_directory(path, ignored))
    path /= process.program + "." + std::to_string(process.process_id) + ".ldb";
  path = absolute_path(path);

  try {
    unique_fd file = open_trace(path);
    if (!file) throw std::system_error{errno, std::generic_category()};
    const probe_settings probing{.tick = variables.tick ? std::optional{variables.tick->count()} : std::nullopt,
                                 .sample_period = variables.sample_period.count(),
                                 .kernel = available_kernel_source(variables.kernel_events),
                                 .cpus = allowed_cpus()};
    process.kernel_events = to_string(probing.kernel);
    prepare_zones(state.observing.clock, variables.clock == clock_choice::precise, process);
    dictionary::of_process().populate();
    // Never freed: workers may write to its rings while the process exits.
    record_kernel_threads_to(*new recorder{std::move(file), shown(path), std::move(process), variables.buffer_bytes,
                                           state.observing.clock, probing});
  } catch (const std::system_error& error) {
    warn("cannot record to " + in_quotes(shown(path)) + ": " + error.what() +
         ". Running without LDB_PROFILE; LDB_OUTPUT sets the trace's path");
    return;
  }
  if (fs::is_regular_file(path, ignored)) state.trace_path = path;
  recording.store(true, release);
  zones_may_record.store(true, release);
}

}  // namespace

trace::process_info describe_process() {
  return {.program = fs::path{executable_path()}.filename(),
          .process_id = static_cast<std::uint64_t>(getpid()),
          .start_unix_ns = static_cast<std::uint64_t>(read_clock(CLOCK_REALTIME)),
          .workers = 0,
          .io_backend = {},
          .slow_ns = 0};
}

observation start_profiling(const environment& variables, std::size_t workers, const std::string& io_backend) {
  const zone_set_up meanwhile;
  session& state = the_session();
  const std::lock_guard lock{state.mutex};
  if (!variables.profile && variables.graph.empty()) return state.observing;

  if (!state.observing.exact) {
    state.observing = {.exact = true,
                       .clock = variables.clock == clock_choice::monotonic ? tick_clock{} : tick_clock::calibrated()};
    state.ldbprof = variables.ldbprof;
    static bool finishes_at_exit = false;  // a child inherits that
    if (!std::exchange(finishes_at_exit, true)) std::atexit(finish_at_exit);
  }
  if (state.graph_path.empty() && !variables.graph.empty()) state.graph_path = absolute_path(variables.graph);
  if (variables.profile && !std::exchange(state.tried_to_record, true)) {
    trace::process_info process = describe_process();
    process.workers = workers;
    process.io_backend = io_backend;
    process.slow_ns = static_cast<std::uint64_t>(variables.slow.count());
    start_recording(state, variables, std::move(process));
  }
  if (recorder* const active = active_recorder()) active->describe_runtime(workers, io_backend);
  return state.observing;
}

bool start_profiling_for_zones() noexcept {
  const int saved_errno = errno;
  try {
    if (const environment variables = read_environment(); variables.profile) start_profiling(variables, 0, "");
  } catch (const std::bad_alloc&) {
    warn("out of memory for the recorder. Running without LDB_PROFILE");
  }

  errno = saved_errno;

  const std::lock_guard lock{the_session().mutex};
  zones_may_record.store(active_recorder() != nullptr, relaxed);
  return active_recorder() != nullptr;
}

}  // namespace ldb::detail
