#include "runtime/profiling/watchdog.hpp"

#include <poll.h>
#include <sys/mman.h>

#include <algorithm>
#include <iterator>

#include "base/check.hpp"
#include "base/file.hpp"
#include "base/service_thread.hpp"
#include "runtime/profiling/ldbprof.hpp"
#include "runtime/profiling/roster.hpp"
#include "runtime/profiling/thread_list.hpp"
#include "runtime/profiling/wait_cycles.hpp"

namespace ldb::detail {
namespace {

constexpr std::uint32_t looks_to_the_threshold = 4;
constexpr std::int64_t thresholds_between_stall_reports = 10;
constexpr std::int64_t rest_for_each_part_of_work = 200;
constexpr std::size_t most_subjects_of_a_report = 16;
constexpr int patience_with_stderr_ms = 500;
constexpr std::int64_t patience_with_ldbprof = 60 * second;
constexpr std::int64_t patience_when_stopping = second;

std::string threshold_text(std::int64_t nanoseconds) {
  return nanoseconds % second == 0 ? std::to_string(nanoseconds / second) + " s"
                                   : std::to_string(nanoseconds / millisecond) + " ms";
}

// "thread 7", or "threads 7, 8".
template <typename Numbers>
std::string numbered(const std::string& noun, const Numbers& numbers) {
  std::string text = noun + (numbers.size() == 1 ? "" : "s");
  for (std::size_t count = 0; const auto each : numbers) {
    if (count == most_subjects_of_a_report) return text + ", ...";
    text += (count++ == 0 ? " " : ", ") + std::to_string(each);
  }
  return text;
}

// A pipe that no one reads must not keep run() from returning.
bool warn_if_heard(const std::string& message) noexcept {
  pollfd errors{STDERR_FILENO, POLLOUT, 0};
  const bool has_room = poll(&errors, 1, patience_with_stderr_ms) == 1 && errors.revents == POLLOUT;
  if (has_room) warn(message);
  return has_room;
}

std::int64_t own_cpu_time() noexcept {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return used.tv_sec * second + used.tv_nsec;
}

}  // namespace

void watchdog::start(std::chrono::nanoseconds threshold, std::string ldbprof) noexcept {
  threshold_ = threshold.count();
  ldbprof_ = std::move(ldbprof);
  const int saved_errno = errno;
  try {
    suspects_.resize(watched_.size());
    if (threshold_ != 0) thread_ = start_service_thread("ldb-watchdog", [this] { watch(); });
  } catch (const std::exception& error) {
    warn(std::string{"stalls and deadlocks will not be reported: "} + error.what());
  }
  errno = saved_errno;
}

void watchdog::stop() noexcept {
  is_stopping_.store(true, release);
  alarm_.give();
  if (thread_.joinable()) thread_.join();
}

void watchdog::watch() noexcept {
  while (!is_stopping_.load(acquire)) {
    if (alarm_.take(monotonic_now() + threshold_ / looks_to_the_threshold)) continue;
    try {
      look_at_workers();
      if (monotonic_now() >= next_sweep_) look_at_lock_waits();
    } catch (const std::exception&) {
      needs_sweep_ = true;  // memory is short, and the next look tries again
    }
    if (!needs_sweep_ && watched_.idle().signal_at_next_work(alarm_)) {
      // A worker may have come and gone since the look. The signal that is then left over does no harm.
      if (!has_any_worker_moved()) alarm_.take();
      next_sweep_ = std::max(next_sweep_, monotonic_now() + threshold_);
      needs_sweep_ = true;
    }
  }
}

bool watchdog::has_any_worker_moved() const noexcept {
  for (std::size_t index = 0; index < suspects_.size(); ++index)
    if (watched_.worker_at(index).progress() != suspects_[index].progress) return true;
  return false;
}

void watchdog::look_at_workers() {
  std::vector<std::size_t> stuck;
  for (std::size_t index = 0; index < suspects_.size(); ++index) {
    suspect& each = suspects_[index];
    const std::uint64_t progress = watched_.worker_at(index).progress();
    needs_sweep_ |= progress != each.progress;
    if (progress != each.progress || !watched_.idle().is_busy(index))
      each = {.progress = progress};
    else if (++each.looks >= looks_to_the_threshold && !each.is_reported)
      stuck.push_back(index);
  }
  if (stuck.empty() || monotonic_now() < next_stall_report_) return;

  std::set<trace::thread_id> subjects;
  std::erase_if(stuck, [&](std::size_t index) {
    const trace::thread_id running = find_running(watched_.worker_at(index)).id;
    if (watched_.worker_at(index).progress() != suspects_[index].progress) return true;
    if (running != trace::no_thread) subjects.insert(running);
    suspects_[index].is_reported = true;
    return false;
  });
  if (stuck.empty()) return;
  next_stall_report_ = monotonic_now() + thresholds_between_stall_reports * threshold_;
  report(numbered("worker", stuck) + (stuck.size() == 1 ? " has" : " have") + " been stuck for over " +
             threshold_text(threshold_) +
             (subjects.empty() ? ", outside any thread" : " in " + numbered("thread", subjects)),
         subjects.empty() ? "" : list_threads({.only_those_involved = true}), subjects);
}

// Every deadlock has a wait for a lock that lasts. So a census is taken only while two sweeps see the same one.
void watchdog::look_at_lock_waits() {
  if (!needs_sweep_) return;
  const std::int64_t cpu_before = own_cpu_time();
  std::vector<lock_wait> waits;
  roster::of_process().visit([&](scheduler& each) { std::ranges::copy(find_lock_waits(each), back_inserter(waits)); });
  std::ranges::sort(waits);
  std::vector<lock_wait> lasting;
  std::ranges::set_intersection(waits, earlier_waits_, back_inserter(lasting));

  needs_sweep_ = lasting.size() < waits.size();
  if (lasting.empty()) {
    in_rings_.clear();  // so that the same threads' next cycle is news
  } else {
    report_deadlocks(lasting);
  }
  earlier_waits_ = std::move(waits);
  next_sweep_ = monotonic_now() + std::max(threshold_, rest_for_each_part_of_work * (own_cpu_time() - cpu_before));
}

void watchdog::report_deadlocks(const std::vector<lock_wait>& lasting) {
  wait_cycles rings;
  const std::string listing = list_threads(
      {.only_those_involved = true, .takes_samples = false, .see = [&](const trace::event& told) { rings.add(told); }});

  // A younger wait may be a short try, after which its thread backs off.
  const auto has_lasted = [&](trace::thread_id thread) {
    return rings.joins(thread) ? in_rings_.contains(thread)
                               : std::ranges::binary_search(lasting, thread, {}, &lock_wait::thread);
  };
  const auto is_reported = [&](trace::thread_id thread) { return in_rings_.contains(thread) && in_rings_.at(thread); };
  std::map<trace::thread_id, bool> in_rings;
  std::set<trace::thread_id> subjects;
  for (const std::vector<trace::thread_id>& ring : rings.find()) {
    const bool is_sure = std::ranges::all_of(ring, has_lasted);
    needs_sweep_ |= !is_sure;
    if (is_sure && !std::ranges::all_of(ring, is_reported)) subjects.insert(ring.begin(), ring.end());
    for (const trace::thread_id each : ring) in_rings[each] = is_sure;
  }
  if (!subjects.empty())
    report("a cycle of waits has held " + numbered("thread", subjects) + " for over " + threshold_text(threshold_),
           listing, subjects);
  in_rings_ = std::move(in_rings);
}

void watchdog::report(const std::string& headline, const std::string& listing,
                      const std::set<trace::thread_id>& subjects) {
  if (!warn_if_heard(headline) || subjects.empty()) return;
  std::vector<std::string> arguments{"describe"};
  for (const trace::thread_id each : subjects)
    if (arguments.size() <= most_subjects_of_a_report) arguments.push_back(std::to_string(each));
  const unique_fd input{memfd_create("ldb-threads", MFD_CLOEXEC)};
  const bool is_ready = input && write_fully(input.get(), listing) == 0 && lseek(input.get(), 0, SEEK_SET) == 0;
  const auto has_taken_too_long = [this, began = monotonic_now()] {
    return monotonic_now() - began > (is_stopping_.load(acquire) ? patience_when_stopping : patience_with_ldbprof);
  };
  if (!is_ready || run_ldbprof(ldbprof_, std::move(arguments), input.get(), STDERR_FILENO, has_taken_too_long) !=
                       ldbprof_outcome::succeeded)
    warn_if_heard("ldbprof gave no stacks. Set LDB_PROF, or run: ldbprof threads " + std::to_string(getpid()));
}

}  // namespace ldb::detail
