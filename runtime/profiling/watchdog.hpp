// Reports stuck workers and deadlocks on stderr, with or without profiling. It has a kernel thread of its own, and adds
// nothing to a switch or a lock.
//
// 1. It measures time in looks, four to the threshold. So a pause of the whole process counts as one look at most.
// 2. Once no thread runs and no wait for a lock is left to examine, it sleeps until a worker gets work.
// 3. A look reads a few counters. Going through the threads costs more, and is kept to about 0.5% of the time.
// 4. A stall is reported once, and so is a deadlock. One that the rate holds back is reported later if it lasts.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "base/futex.hpp"
#include "sched/census.hpp"

namespace ldb::detail {

class watchdog {
 public:
  explicit watchdog(scheduler& watched) noexcept : watched_{watched} {}
  watchdog(const watchdog&) = delete;
  watchdog& operator=(const watchdog&) = delete;

  // After the scheduler has joined the roster. Without a kernel thread to be had, there are no reports.
  void start(std::chrono::nanoseconds threshold, std::string ldbprof) noexcept;

  // It waits for a report to finish. This object must outlive the workers all the same.
  void stop() noexcept;

 private:
  struct suspect {
    std::uint64_t progress = 0;
    std::uint32_t looks = 0;  // in which it made none
    bool is_reported = false;
  };

  void watch() noexcept;
  void look_at_workers();
  void look_at_lock_waits();
  bool has_any_worker_moved() const noexcept;
  void report_deadlocks(const std::vector<lock_wait>& lasting);
  void report(const std::string& headline, const std::string& listing, const std::set<trace::thread_id>& subjects);

  scheduler& watched_;
  std::thread thread_;
  futex_signal alarm_;
  atomic<bool> is_stopping_{false};

  // That thread's.
  std::int64_t threshold_ = 0;
  std::string ldbprof_;
  std::vector<suspect> suspects_;  // by worker
  instant next_stall_report_ = 0;

  bool needs_sweep_ = false;  // a thread has run since the last, or a wait was too young to judge
  instant next_sweep_ = 0;
  std::vector<lock_wait> earlier_waits_;       // of the last sweep, sorted
  std::map<trace::thread_id, bool> in_rings_;  // at the last census; true once reported
};

}  // namespace ldb::detail
