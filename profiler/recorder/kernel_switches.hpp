// When the kernel kept one worker from running, and where it moved it. No way here needs root.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/file.hpp"
#include "profiler/format/event.hpp"

struct perf_event_attr;

namespace ldb::detail {

// From the best down. Each falls back to the next.
enum class kernel_source : std::uint8_t {
  perf,       // every switch, with its time. Debian's kernels and containers refuse it by default
  schedstat,  // the time spent waiting for a CPU, summed over about a millisecond or one turn
  rusage,     // the same, from CPU time, and only where the worker did not also block
  none,
};

std::string_view to_string(kernel_source source) noexcept;

// The best that this machine allows, from `wanted` down.
kernel_source available_kernel_source(kernel_source wanted) noexcept;

// A software event for a kernel thread of this process, in user mode. Empty if it is refused.
unique_fd open_perf_event(pid_t thread, perf_event_attr& wanted) noexcept;

// One of that thread's files in /proc.
unique_fd open_task_file(pid_t thread, const char* name) noexcept;

class kernel_switches {
 public:
  kernel_switches(pid_t worker, kernel_source source, const tick_clock& clock) noexcept;
  kernel_switches(const kernel_switches&) = delete;
  ~kernel_switches() { pause(); }

  // For the drain, once that knows of it. It starts out paused.
  void resume() noexcept;
  void pause() noexcept;

  // For the worker, at a switch. Without perf it must look for itself, now and then.
  bool is_time_to_look(std::uint64_t now) const noexcept { return now >= next_look_.load(acquire); }

  // Each has no kind if there is nothing to tell. Times are ticks.
  struct findings {
    trace::event delay;
    trace::event move;
  };
  findings look(std::uint64_t now) noexcept;

  // For the drain. Adds the switches up to `cut`, which was the moment `cut_instant`.
  void take_until(std::uint64_t cut, instant cut_instant, std::vector<trace::event>& into);
  std::uint64_t lost() const noexcept { return lost_; }

 private:
  struct totals {
    std::int64_t delay_ns = 0;
    long blocks = 0;
    long preemptions = 0;
  };

  totals read_totals() const noexcept;
  bool note_cpu(int cpu) noexcept;

  const pid_t worker_;
  kernel_source source_;  // fixed once the worker looks for itself
  const tick_clock clock_;
  unique_fd file_;
  int cpu_ = -1;  // the drain's under perf, and otherwise the worker's

  void* ring_ = nullptr;
  std::uint64_t lost_ = 0;

  atomic<std::uint64_t> next_look_{UINT64_MAX};
  atomic<bool> was_paused_{true};  // since the last look
  std::uint64_t last_look_ = 0;
  totals last_totals_;
};

}  // namespace ldb::detail
