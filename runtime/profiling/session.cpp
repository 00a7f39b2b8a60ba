#include "runtime/profiling/session.hpp"

#include <fcntl.h>
#include <sys/prctl.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <ldb/profiler.hpp>
#include <ldb/zone.hpp>
#include <mutex>
#include <system_error>

#include "base/check.hpp"
#include "base/cpu_count.hpp"
#include "base/fork.hpp"
#include "base/immortal.hpp"
#include "base/race_detector.hpp"
#include "profiler/recorder/adaptive/adaptive_output.hpp"
#include "profiler/recorder/flight/flight_output.hpp"
#include "profiler/recorder/loaded_modules.hpp"
#include "runtime/profiling/control.hpp"
#include "runtime/profiling/dumps.hpp"
#include "runtime/profiling/graph_output.hpp"
#include "runtime/profiling/ldbprof.hpp"
#include "runtime/profiling/roster.hpp"
#include "runtime/profiling/trace_paths.hpp"
#include "runtime/profiling/zones.hpp"
#include "sched/blocking_graph.hpp"
#include "sched/census.hpp"

namespace ldb::detail {
namespace {

std::chrono::nanoseconds slow_in_flight(const environment& variables) {
  return variables.slow.count() != 0 ? variables.slow : std::chrono::milliseconds{10};
}

// Half of LDB_BUFFER is a flight recording's past. The rest is for the way there, which has to hold what a busy worker
// writes while the drain waits for a CPU, however short a past is wanted.
buffer_sizes sizes_for(const environment& variables) {
  const std::size_t bytes = variables.buffer_bytes;
  if (variables.profile != profile_mode::flight) return buffer_sizes::for_whole_trace(bytes);
  const std::size_t events = std::max<std::size_t>(bytes / 4, 4 << 20);
  return {events, events / 2, events / 4};
}

// A filter may kill for perf_event_open, as systemd's does. That must not strike a server in production.
kernel_source wanted_kernel_source(const environment& variables) {
  const bool is_safe = variables.profile == profile_mode::whole || prctl(PR_GET_SECCOMP) == 0;
  return variables.kernel_events.value_or(is_safe ? kernel_source::perf : kernel_source::schedstat);
}

struct file_recording {
  std::shared_ptr<output> to;
  std::shared_ptr<file_destination> file;  // none for a flight recording
  std::filesystem::path path;
};

class session {
 public:
  static session& of_process() {
    static immortal<session> instance;
    return *instance;
  }

  observation start_profiling(const environment& variables, std::size_t workers, const std::string& io_backend);
  result<void> start(const std::string& chosen_path);
  result<std::string> stop();
  result<encoded_dump> take_dump(std::shared_ptr<dump_saver>& saver);
  result<std::shared_ptr<output>> begin_guest(std::shared_ptr<destination> bytes);
  void end_guest(const output& guest);

  bool has_read_variables() const noexcept { return has_read_variables_.load(acquire); }

 private:
  // The allocator may have zones, and they must not come here while this is held.
  struct guard {
    explicit guard(session& held) : lock{held.mutex_} {}
    const zone_set_up meanwhile;
    std::unique_lock<std::mutex> lock;
  };

  static void finish_at_exit();
  void finish();

  // Under the mutex.
  void choose_clock(const environment& variables);
  recorder& prepare_recorder(const environment& variables);
  void begin_standing(const environment& variables, trace::process_info process);
  std::shared_ptr<output> make_flight_output(const environment& variables, trace::process_info process);
  std::uint64_t add(const std::shared_ptr<output>& added, bool is_midway);
  bool end(const output& ended);
  std::shared_ptr<output> begin_midway(std::shared_ptr<destination> bytes, guard& held);
  unique_fd open_unnamed_trace(const environment& variables, std::filesystem::path& path);

  std::mutex mutex_;
  atomic<bool> has_read_variables_{false};
  environment
      variables_;  // as last read. A client's kernel thread must not read them, for the program may be setting one
  observation observing_;
  bool has_clock_ = false;
  trace::process_info process_;  // what is known of the recorder
  std::string ldbprof_;
  std::filesystem::path graph_path_;

  bool tried_standing_ = false;
  bool has_used_output_path_ = false;
  bool has_finished_ = false;
  file_recording standing_;
  file_recording started_;
  std::shared_ptr<dump_saver> dumps_;  // while the standing one is a flight recording
  std::size_t outputs_ = 0;
};

// A child that starts a runtime makes a recording of its own.
const in_forked_child leave_parents_session{[] {
  zones_may_record.store(false, relaxed);
  details_may_record.store(false, relaxed);
  start_afresh(session::of_process());
}};

void session::finish_at_exit() { of_process().finish(); }

void session::finish() {
  const race_detector::hidden own_work;
  guard held{*this};
  has_finished_ = true;
  if (recorder* const active = active_recorder()) active->finish(blocking_graph::of_process().summary());
  if (dumps_) dumps_->finish();
  held.lock.unlock();
  wait_for_control_clients();
  held.lock.lock();
  if (!graph_path_.empty()) save_blocking_graph(shown_path(graph_path_), ldbprof_);
  std::error_code ignored;
  if (!standing_.file || !std::filesystem::is_regular_file(standing_.path, ignored)) return;

  const std::string trace = shown_path(standing_.path);
  if (run_ldbprof(ldbprof_, {"report", trace}, -1, STDERR_FILENO) == ldbprof_outcome::not_found)
    warn("ldbprof was not found (LDB_PROF names it). For the report, run: ldbprof report " + as_shell_word(trace));
}

// The recorder has this clock, and so has every runtime that starts from now on.
void session::choose_clock(const environment& variables) {
  if (std::exchange(has_clock_, true)) return;
  if (variables.clock != clock_choice::monotonic) observing_.clock = tick_clock::calibrated();
  ldbprof_ = variables.ldbprof;
  static bool finishes_at_exit = false;  // a child inherits that
  if (!std::exchange(finishes_at_exit, true)) std::atexit(finish_at_exit);
}

recorder& session::prepare_recorder(const environment& variables) {
  if (recorder* const active = active_recorder()) return *active;
  choose_clock(variables);
  const probe_settings probing{.tick = variables.tick ? std::optional{variables.tick->count()} : std::nullopt,
                               .sample_period = variables.sample_period.count(),
                               .kernel = available_kernel_source(wanted_kernel_source(variables)),
                               .cpus = allowed_cpus(),
                               .slow = slow_in_flight(variables).count()};
  process_ = describe_process();
  process_.kernel_events = to_string(probing.kernel);
  process_.slow_ns = static_cast<std::uint64_t>(variables.slow.count());
  prepare_zones(observing_.clock, variables.clock == clock_choice::precise, process_);
  dictionary::of_process().populate();
  // Never freed: workers may write to its rings while the process exits.
  install_recorder(*new recorder{sizes_for(variables), observing_.clock, probing});
  return *active_recorder();
}

// A trace must lack no event from its start on. For one that starts midway, that means that the workers begin first;
// and for one that is to have every event, that they begin last. Gives when it began, in the recorder's ticks.
std::uint64_t session::add(const std::shared_ptr<output>& added, bool is_midway) {
  recorder& active = *active_recorder();
  const bool is_first = outputs_++ == 0;
  try {
    if (is_first && is_midway) roster::of_process().begin_recording(active);
    const std::uint64_t began = active.add_output(added);
    if (began == 0) throw std::system_error{profiler::errc::recorder_ended};
    if (is_first && !is_midway) roster::of_process().begin_recording(active);
    zones_may_record.store(true, release);
    return began;
  } catch (...) {
    end(*added);
    throw;
  }
}

// False if the recorder had ended, so that the trace may be cut short.
bool session::end(const output& ended) {
  const bool is_whole = active_recorder()->end_output(ended);
  if (--outputs_ > 0) return is_whole;
  zones_may_record.store(false, relaxed);
  recording.store(false, relaxed);
  active_recorder()->pause_probes();
  return is_whole;
}

std::shared_ptr<output> session::make_flight_output(const environment& variables, trace::process_info process) {
  process.slow_ns = static_cast<std::uint64_t>(slow_in_flight(variables).count());
  process.mode = "flight";
  const flight_settings settings{variables.buffer_bytes / 2, process.slow_ns,
                                 static_cast<std::uint64_t>(variables.dump_interval.count())};
  if (const std::filesystem::path folder = standing_.path.parent_path(); access(folder.c_str(), W_OK) != 0)
    warn("dumps cannot be written to " + in_quotes(folder.string()) + ": " + error_text(errno) +
         ". LDB_OUTPUT sets their path; ldbprof dump works without");
  dumps_ = std::make_shared<dump_saver>(standing_.path, variables.dump_limit);
  return std::make_shared<flight_output>(settings, std::move(process),
                                         [saver = dumps_](flight_dump taken) { saver->save_later(std::move(taken)); });
}

void session::begin_standing(const environment& variables, trace::process_info runtime) {
  std::filesystem::path& path = standing_.path = trace_path(variables.output);
  try {
    if (variables.profile != profile_mode::flight) {
      unique_fd file = open_trace(path);
      if (!file) throw std::system_error{errno, std::generic_category()};
      standing_.file = std::make_shared<file_destination>(std::move(file), shown_path(path));
      has_used_output_path_ = true;
    }
    const bool is_midway = active_recorder() != nullptr || roster::of_process().describe(runtime);
    recorder& active = prepare_recorder(variables);
    trace::process_info process = process_;
    process.start_unix_ns = static_cast<std::uint64_t>(read_clock(CLOCK_REALTIME));
    process.workers = runtime.workers;
    process.io_backend = runtime.io_backend;

    if (variables.profile == profile_mode::flight) {
      standing_.to = make_flight_output(variables, std::move(process));
    } else if (variables.profile == profile_mode::adaptive) {
      process.mode = "adaptive";
      standing_.to = std::make_shared<adaptive_output>(
          standing_.file, std::move(process),
          adaptive_settings{variables.buffer_bytes / 2, [&active](effort wanted) { return active.tick_with(wanted); },
                            &details_may_record});
    } else {
      standing_.to = std::make_shared<whole_output>(standing_.file, std::move(process));
    }
    if (is_midway) standing_.to->skip_the_past();
    add(standing_.to, is_midway);
  } catch (const std::exception& error) {
    const file_recording failed = std::exchange(standing_, {});
    dumps_.reset();
    warn("cannot record to " + in_quotes(shown_path(failed.path)) + ": " + error.what() +
         ". Running without LDB_PROFILE; LDB_OUTPUT sets the trace's path");
  }
}

observation session::start_profiling(const environment& variables, std::size_t workers, const std::string& io_backend) {
  const guard held{*this};
  if (variables.profile == profile_mode::whole || !variables.graph.empty()) choose_clock(variables);
  observing_.exact |= !variables.graph.empty();
  if (graph_path_.empty() && !variables.graph.empty()) graph_path_ = absolute_path(variables.graph);
  if (variables.profile != profile_mode::off && !std::exchange(tried_standing_, true)) {
    trace::process_info runtime;
    runtime.workers = workers;
    runtime.io_backend = io_backend;
    begin_standing(variables, std::move(runtime));
  } else if (outputs_ > 0 && workers > 0) {
    active_recorder()->describe_runtime(workers, io_backend);
  }
  zones_may_record.store(outputs_ > 0, relaxed);
  variables_ = variables;
  has_read_variables_.store(true, release);
  observing_.samples = variables.sample_period.count() > 0;
  observing_.takes_signal =
      observing_.samples && (variables.profile != profile_mode::off || !sampler::is_signal_awaited());
  return observing_;
}

// A census of many threads takes long, so it is taken without the mutex, which this leaves unlocked.
std::shared_ptr<output> session::begin_midway(std::shared_ptr<destination> bytes, guard& held) {
  if (has_finished_) throw std::system_error{profiler::errc::recorder_ended};
  recorder& active = prepare_recorder(variables_);
  trace::process_info process = process_;
  process.start_unix_ns = static_cast<std::uint64_t>(read_clock(CLOCK_REALTIME));
  roster::of_process().describe(process);
  const auto added = std::make_shared<midway_output>(std::move(bytes), std::move(process));
  const std::uint64_t cycles_before = cycle_count();
  const std::uint64_t began = add(added, true);
  held.lock.unlock();

  try {
    prologue front;
    const census_request wanted{.names = dictionary::of_process(),
                                .now = active.clock().counts_cycles() ? began : cycles_before,
                                .is_for_recording = true,
                                .tell = [&](const trace::event& told) { front.add({&told, 1}); }};
    roster::of_process().visit([&](scheduler& threads) { take_census(threads, wanted); });
    const std::string blocks = front.finish(0);
    active.after_pass([&] { added->put_in_front(blocks); });
  } catch (...) {
    held.lock.lock();
    end(*added);
    throw;
  }
  return added;
}

unique_fd session::open_unnamed_trace(const environment& variables, std::filesystem::path& path) {
  const std::filesystem::path base = path = trace_path(variables.output);
  if (!std::exchange(has_used_output_path_, true)) return open_trace(path);
  for (std::uint64_t number = 1;; ++number) {
    unique_fd file{open((path = numbered_path(base, number)).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)};
    if (file || errno != EEXIST) return file;
  }
}

result<void> session::start(const std::string& chosen_path) {
  guard held{*this};
  if (started_.file) return profiler::errc::already_started;
  variables_ = read_environment();
  std::filesystem::path path = trace_path(chosen_path);
  if (standing_.file && !chosen_path.empty() && path == standing_.path) return profiler::errc::already_started;
  unique_fd file = chosen_path.empty() ? open_unnamed_trace(variables_, path) : open_trace(path);
  if (!file) return std::error_code{errno, std::generic_category()};
  started_ = {nullptr, std::make_shared<file_destination>(std::move(file), shown_path(path)), path};
  try {
    std::shared_ptr<output> added = begin_midway(started_.file, held);
    held.lock.lock();
    started_.to = std::move(added);
    return {};
  } catch (...) {
    if (!held.lock) held.lock.lock();
    started_ = {};
    throw;
  }
}

result<std::string> session::stop() {
  const guard held{*this};
  file_recording& chosen = started_.file ? started_ : standing_;
  if (!chosen.to) return profiler::errc::not_started;
  const file_recording ended = std::exchange(chosen, {});
  const bool is_whole = end(*ended.to);
  if (!ended.file) {
    std::exchange(dumps_, nullptr)->finish();
    return std::string{};
  }
  if (!is_whole) return profiler::errc::recorder_ended;
  if (ended.file->error() != 0) return std::error_code{ended.file->error(), std::generic_category()};
  return ended.path.string();
}

result<encoded_dump> session::take_dump(std::shared_ptr<dump_saver>& saver) {
  flight_dump taken;
  {
    const guard held{*this};
    if (!dumps_) return profiler::errc::not_in_flight_mode;
    if (!dumps_->take_turn()) return profiler::errc::too_many_dumps;
    if (!active_recorder()->after_pass([&] { taken = static_cast<flight_output&>(*standing_.to).dump_now(); }))
      return profiler::errc::recorder_ended;
    saver = dumps_;
  }
  return encode(std::move(taken));
}

result<std::shared_ptr<output>> session::begin_guest(std::shared_ptr<destination> bytes) {
  guard held{*this};
  return begin_midway(std::move(bytes), held);
}

void session::end_guest(const output& guest) {
  const guard held{*this};
  end(guest);
}

template <typename Call>
auto as_result(Call call) -> decltype(call()) {
  const race_detector::hidden own_work;
  try {
    return call();
  } catch (const std::system_error& error) {
    return error.code();
  } catch (const std::bad_alloc&) {
    return std::make_error_code(std::errc::not_enough_memory);
  }
}

}  // namespace

trace::process_info describe_process() {
  return {.program = std::filesystem::path{executable_path()}.filename(),
          .process_id = static_cast<std::uint64_t>(getpid()),
          .start_unix_ns = static_cast<std::uint64_t>(read_clock(CLOCK_REALTIME)),
          .workers = 0,
          .io_backend = {},
          .slow_ns = 0};
}

observation start_profiling(const environment& variables, std::size_t workers, const std::string& io_backend) {
  return session::of_process().start_profiling(variables, workers, io_backend);
}

bool start_profiling_for_zones() noexcept {
  if (session::of_process().has_read_variables()) return recording.load(acquire);
  const int saved_errno = errno;
  try {
    environment variables = read_environment();
    if (variables.profile == profile_mode::off) variables.graph.clear();  // there may never be a runtime
    start_profiling(variables, 0, "");
  } catch (const std::bad_alloc&) {
    warn("out of memory for the recorder. Running without LDB_PROFILE");
    zones_may_record.store(false, relaxed);
  }
  errno = saved_errno;
  return recording.load(acquire);
}

result<void> start_recording(const std::string& path) {
  return as_result([&] { return session::of_process().start(path); });
}

result<std::string> stop_recording() {
  return as_result([] { return session::of_process().stop(); });
}

result<encoded_dump> take_dump() {
  std::shared_ptr<dump_saver> unused;
  return as_result([&] { return session::of_process().take_dump(unused); });
}

result<std::string> save_dump(const std::string& path) {
  return as_result([&]() -> result<std::string> {
    std::shared_ptr<dump_saver> saver;
    const result<encoded_dump> whole = session::of_process().take_dump(saver);
    if (!whole) return whole.error();
    return saver->save(*whole, path.empty() ? std::filesystem::path{} : trace_path(path));
  });
}

result<std::shared_ptr<output>> begin_guest_recording(std::shared_ptr<destination> bytes) {
  return as_result([&] { return session::of_process().begin_guest(std::move(bytes)); });
}

void end_guest_recording(const output& guest) { session::of_process().end_guest(guest); }

}  // namespace ldb::detail
