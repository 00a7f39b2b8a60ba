#include "runtime/runtime.hpp"

#include <algorithm>
#include <chrono>
#include <mutex>
#include <stdexcept>

#include "base/cgroup.hpp"
#include "base/check.hpp"
#include "base/cpu_count.hpp"
#include "base/fork.hpp"
#include "base/immortal.hpp"
#include "base/race_detector.hpp"
#include "profiler/recorder/recorder.hpp"
#include "runtime/io/signals.hpp"
#include "runtime/profiling/control.hpp"
#include "runtime/profiling/roster.hpp"
#include "runtime/profiling/session.hpp"
#include "runtime/settings.hpp"
#include "sched/lifecycle.hpp"
#include "sched/overflow.hpp"
#include "stacks/frame_walk.hpp"

namespace ldb::detail {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_threads_named = 20;
constexpr std::int64_t stuck_worker_patience = 250 * millisecond;
constexpr auto longest_grace = 24h * 365;

struct runtime_directory {
  std::mutex mutex;  // guards the lists, and is held while a kernel thread spawns
  std::vector<runtime*> running;
  std::vector<runtime*> abandoned;
  bool left_threads_in_parent = false;
};

runtime_directory& directory() {
  static immortal<runtime_directory> instance;
  return *instance;
}

const in_forked_child forget_runtimes{[] {
  runtime_directory& all = directory();
  const bool had_threads = !all.running.empty() || !all.abandoned.empty() || all.left_threads_in_parent;
  start_afresh(all);
  all.left_threads_in_parent = had_threads;
}};

// A cgroup also counts the program's code, the kernel's buffers and what the allocator keeps for reuse.
std::int64_t memory_limit_for(const config& chosen) {
  constexpr std::int64_t percent_of_cgroup = 80;
  if (chosen.memory_limit) return static_cast<std::int64_t>(*chosen.memory_limit);
  return cgroup_memory_limit().value_or(0) / 100 * percent_of_cgroup;
}

start_options options_for(const spawn_options* options, const void* spawn_site) {
  if (options == nullptr) [[likely]]
    return {.spawn_site = spawn_site};
  if (options->worker && *options->worker < 0)
    throw std::system_error{std::make_error_code(std::errc::invalid_argument),
                            "ldb: spawn_options::worker is negative"};
  return {.spawn_site = spawn_site, .name = options->name, .pinned = options->pinned, .worker = options->worker};
}

[[gnu::cold, gnu::noinline]] void start_from_kernel_thread(thread_record& thread, start_options how) {
  runtime_directory& all = directory();
  const std::lock_guard lock{all.mutex};
  if (all.running.empty()) all.running.push_back(runtime::start({}));
  start_thread(*all.running.back(), thread, how);
}

}  // namespace

runtime::runtime(const config& chosen, const scheduler_settings& settings, chosen_backend backend, bool allows_control)
    : scheduler{settings, std::move(backend.pollers)},
      grace_{std::min<std::chrono::milliseconds>(chosen.grace, longest_grace)},
      backend_name_{std::move(backend.name)},
      backend_reason_{std::move(backend.reason)},
      allows_control_{allows_control},
      blocking_{static_cast<std::size_t>(chosen.blocking_threads)} {}

runtime* runtime::start(const config& wanted) {
  const race_detector::hidden own_work;
  const environment variables = read_environment();
  const config chosen = resolved(wanted, variables);
  const std::size_t cpus = allowed_cpus();
  const std::size_t workers =
      chosen.workers > 0 ? static_cast<std::size_t>(chosen.workers) : std::min<std::size_t>(cpus, max_workers);

  chosen_backend backend = choose_backend(chosen.io, workers);
  const observation observing = start_profiling(variables, workers, backend.name);
  const stack_settings stacks{.stack_bytes = chosen.stack_bytes,
                              .most_bytes = chosen.max_stack_bytes,
                              .guard_every_chunk = variables.guard_chunks,
                              .abort_thread = abort_thread_on};
  const scheduler_settings settings{
      cpus, stacks, chosen.shuffle_seed, observing, chosen.scheduler == scheduling::graph, memory_limit_for(chosen)};
  auto* const started = new runtime{chosen, settings, std::move(backend), variables.control};
  try {
    roster::of_process().join(*started, started->backend_name_);
  } catch (...) {
    started->stop(never);
    delete started;
    throw;
  }
  if (variables.control) open_control();
  started->watchdog_.start(variables.stall, variables.ldbprof);
  if (settings.follows_graph && chosen.memory_limit.value_or(0) != 0 && !started->resources().counts_heap())
    warn("the memory limit covers only the stacks. To count the heap, build with ldb-c++ or link ldbrt-malloc");
  return started;
}

// True if every thread has ended. Kernel threads may spawn into this runtime until it returns.
bool runtime::wait_for_threads_and_withdraw() {
  const race_detector::hidden own_work;
  const auto give_up = deadline::clock::now() + grace_;
  for (auto pause = 10us;; pause = std::min(2 * pause, 2000us)) {
    {
      const std::lock_guard lock{directory().mutex};
      const bool all_ended = live_threads() == 0;
      if (all_ended || deadline::clock::now() >= give_up) {
        std::erase(directory().running, this);
        if (directory().running.empty()) release_signals();
        return all_ended;
      }
    }
    std::this_thread::sleep_for(pause);
  }
}

void runtime::name_remaining_threads() {
  const race_detector::hidden own_work;
  std::size_t count = 0;
  std::string list;
  abandon_threads([&](const thread_record& thread) {
    if (++count > most_threads_named) return;
    const trace::reason wait = thread.waits_in.load(relaxed);
    list += "\n  " + describe(thread) + ", " +
            (trace::is_wait(wait) ? "waiting: " + std::string{to_string(wait)} : "running or runnable");
  });
  if (count == 0) return;
  if (count > most_threads_named) list += "\n  and " + std::to_string(count - most_threads_named) + " more";
  warn(std::to_string(count) + (count == 1 ? " thread" : " threads") + " did not end within " +
       std::to_string(grace_ / 1ms) +
       " ms of being cancelled, and will not run again. Give their waits a deadline, such as ldb::forever, or raise "
       "config::grace." +
       list);
}

void runtime::leave_observers() noexcept {
  const race_detector::hidden own_work;
  watchdog_.stop();
  roster::of_process().leave(*this);
}

void runtime::shut_down(runtime* ending) noexcept {
  ending->cancel_all();
  const bool threads_ended = ending->wait_for_threads_and_withdraw();
  ending->leave_observers();
  const bool workers_ended = ending->stop(threads_ended ? never : monotonic_now() + stuck_worker_patience);
  if (!threads_ended) ending->name_remaining_threads();
  ending->blocking_.stop();

  const race_detector::hidden own_work;
  if (workers_ended) close_rings_of(*ending);
  if (ending->allows_control_) close_control();

  if (workers_ended && ending->live_threads() == 0) {
    delete ending;
    return;
  }
  if (workers_ended) ending->close_pollers();
  const std::lock_guard lock{directory().mutex};
  directory().abandoned.push_back(ending);
}

statistics runtime::stats() {
  statistics all;
  all.workers = static_cast<int>(size());
  all.io_backend = backend_name_;
  all.io_backend_reason = backend_reason_;
  const stack_usage stack = stacks().usage();
  all.stack_kind = stack.kind;
  all.stack_guards = stack.guards == guard_method::madvise ? "madvise" : "mprotect";
  all.threads = live_threads();
  all.stacks = stack.stacks;
  all.chunks = stack.chunks;
  all.spare_chunks = stack.spare_chunks;
  all.links = stack.links;
  all.blocking_threads = blocking_.size();
  for (std::size_t index = 0; index < size(); ++index) {
    worker& each = worker_at(index);
    all.timers += each.timers().size();
    all.switches += each.counted().switches.load(relaxed);
    all.steals += each.counted().steals.load(relaxed);
    all.sleeps += each.counted().sleeps.load(relaxed);
    const std::lock_guard lock{each.registry().lock};
    all.spawned += each.registry().spawned;
  }
  add_resources(all);
  return all;
}

void runtime::add_resources(statistics& all) const {
  const auto count = [](std::int64_t amount) { return static_cast<std::uint64_t>(std::max<std::int64_t>(amount, 0)); };
  gauge::recount_descriptors();
  const resource_reading seen = resources().read();
  gauge::note_peak(seen);
  all.scheduler = steering().name();
  all.counts_heap = resources().counts_heap();
  all.memory_bytes = count(seen.use.memory);
  all.heap_bytes = std::min(count(resources().heap_bytes()), all.memory_bytes);
  all.stack_bytes = all.memory_bytes - all.heap_bytes;
  all.peak_memory_bytes = count(gauge::peak().use.memory);
  all.memory_limit = count(seen.limit.memory);
  all.descriptors = count(seen.use.descriptors);
  all.peak_descriptors = count(gauge::peak().use.descriptors);
  all.descriptor_limit = count(seen.limit.descriptors);
  const holding_figures held = steering().figures();
  all.held_back = held.threads;
  all.holds = held.times;
  all.held_back_ns = held.total_ns;
}

void start_task(task& body, const spawn_options* options, const void* spawn_site, void (*on_commit)(task&) noexcept) {
  start_options how = options_for(options, spawn_site);
  how.on_commit = on_commit;
  if (const worker* const here = worker::current()) [[likely]]
    return start_thread(here->owner(), thread_record::of(body), how);

  start_from_kernel_thread(thread_record::of(body), how);
}

bool threads_were_abandoned() noexcept {
  const std::lock_guard lock{directory().mutex};
  return !directory().abandoned.empty() || directory().left_threads_in_parent;
}

running_runtime::running_runtime(const config& settings) {
  if (worker::current() != nullptr)
    throw std::logic_error{"ldb: run() was called from an ldb thread, whose worker it would block; use spawn()"};
  runtime_directory& all = directory();
  const std::lock_guard lock{all.mutex};
  all.running.reserve(all.running.size() + 1);
  runtime_ = all.running.emplace_back(runtime::start(settings));
}

running_runtime::~running_runtime() { runtime::shut_down(runtime_); }

void running_runtime::start_main(task& body) {
  start_thread(*runtime_, thread_record::of(body),
               {.spawn_site = call_site_of(__builtin_frame_address(0)), .name = "main", .worker = 0});
}

}  // namespace ldb::detail

ldb::statistics ldb::stats() {
  using namespace detail;
  const race_detector::hidden own_work;
  statistics all;
  if (const worker* const here = worker::current()) {
    all = runtime::of(*here).stats();
  } else if (const std::lock_guard lock{directory().mutex}; !directory().running.empty()) {
    all = directory().running.back()->stats();
  }
  if (const recorder* const active = active_recorder()) {
    all.lost_events = active->lost_events();
    all.lost_details = active->lost_details();
  }
  return all;
}
