// The kernel thread that advances the generations, reads running frames, and asks for samples.
//
// It spins while a CPU is spare, and otherwise sleeps between longer ticks: a scanner that spins beside a worker takes
// half of its time, and misses the calls of the other half. It is itself descheduled now and then. It logs each such
// gap, so that a call born in one is not taken to be as old as the gap. While no thread runs it is dormant.
#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "base/futex.hpp"
#include "profiler/recorder/arrival_watch.hpp"
#include "profiler/recorder/pace.hpp"
#include "profiler/recorder/probe.hpp"

namespace ldb::detail {

class scanner {
 public:
  // `tell` records an event as of now. The time in its `object` is in ticks. While it spins, it calls `watch` every
  // millisecond.
  scanner(const probe_settings& settings, const tick_clock& clock, std::function<void(const trace::event&)> tell,
          std::function<void()> watch);
  scanner(const scanner&) = delete;
  ~scanner() { stop(); }

  scanner_signals& signals() noexcept { return signals_; }
  arrival_watch& arrivals() noexcept { return arrivals_; }
  bool is_watching() const noexcept { return is_watching_.load(relaxed); }

  bool is_dormant() const noexcept { return signals_.is_dormant.load(seq_cst); }

  // The first one starts the thread. After remove() the scanner no longer touches the probe.
  void add(probe& watched);
  void remove(probe& watched);
  void stop();

  // How many CPUs the program wants, in all its runtimes.
  void set_workers(std::size_t count) noexcept;

  // It tells of its pace again soon after, even if that stays as it is.
  void set_effort(effort wanted) noexcept;

  // The tick that this effort would give. Zero if no code logs its calls.
  std::int64_t tick_with(effort wanted) const noexcept;

  // For the drain. Times are ticks.
  std::vector<trace::sample> take_samples();
  std::uint64_t lost_samples() const noexcept { return lost_samples_.load(relaxed); }

 private:
  void run();
  bool tick(std::uint64_t now);
  void attend(std::uint64_t now);
  bool is_any_turn_long(std::uint64_t now) const noexcept;
  void attend_long_turns(std::uint64_t next_tick);
  void watch_arrivals(std::uint64_t now);
  void read_frames(probe& watched, std::uint64_t now);
  void account_for(std::uint64_t now);
  void review(std::uint64_t now);
  void wait_for_next_tick();
  void lie_dormant();

  const probe_settings settings_;
  const tick_clock clock_;
  const std::function<void(const trace::event&)> tell_;
  const std::function<void()> watch_;
  scanner_signals signals_;
  arrival_watch arrivals_{clock_};
  atomic<bool> is_watching_{false};
  futex_signal wake_up_;
  atomic<bool> is_stopping_{false};
  atomic<effort> effort_{effort::full};
  atomic<bool> must_review_{false};

  atomic<std::size_t> workers_{0};

  std::mutex mutex_;  // guards the next two, and keeps the probes' threads alive
  std::vector<probe*> probes_;
  std::thread thread_;

  std::mutex samples_mutex_;
  std::vector<trace::sample> samples_;
  atomic<std::uint64_t> lost_samples_{0};

  // The thread's own. Times are ticks.
  pacer pacer_;
  pace pace_;
  std::uint8_t levels_ = 0;
  std::size_t workers_reviewed_ = 0;
  std::uint64_t period_ = 0;
  std::uint64_t last_tick_ = 0;
  std::uint64_t last_activity_ = 0;
  std::uint64_t last_review_ = 0;
  std::uint64_t last_watch_ = 0;
  std::uint64_t last_arrivals_ = 0;
  std::uint64_t turns_ = 0;
  std::size_t next_attended_ = 0;
  long preemptions_ = 0;

  // Since the last review.
  std::uint64_t regular_ticks_ = 0;
  std::uint64_t regular_time_ = 0;
  std::uint64_t gap_time_ = 0;
};

}  // namespace ldb::detail
