// Owns the rings and the probes, and drains them into its outputs from a kernel thread of its own. A process makes one
// when it first records, and keeps it: nothing can tell when a worker that is stuck has written its last event. Its
// code is in two files:
//
//   recorder.cpp         rings, probes and outputs come and go
//   recorder_drain.cpp   the drain
//
// Each pass of the drain reads the clock, then the rings, and hands on what is older than that reading, merged by time.
// A producer publishes an event before it does anything that another thread could react to. So whatever caused an event
// in a pass is in that pass or an earlier one, and a trace is consistent wherever it is cut.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <ldb/detail/spin_lock.hpp>
#include <memory>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "base/clock.hpp"
#include "profiler/recorder/detail_feed.hpp"
#include "profiler/recorder/event_ring.hpp"
#include "profiler/recorder/output.hpp"
#include "profiler/recorder/scanner.hpp"
#include "profiler/recorder/stop_watcher.hpp"
#include "profiler/recorder/zone_buffers.hpp"

namespace ldb::detail {

struct buffer_sizes {
  std::size_t events = 0;  // shared among the rings of one runtime's workers and the ring of the kernel threads
  std::size_t zones = 0;
  std::size_t calls = 0;

  static buffer_sizes for_whole_trace(std::size_t bytes) noexcept { return {bytes, bytes, bytes / 4}; }
};

// In a ring, `other` of a request's begin and end is its arrival, in nanoseconds since tick zero; or zero for none.
inline std::uint64_t as_arrival(const tick_clock& clock, std::uint64_t ticks) noexcept {
  return clock.nanoseconds_between(0, ticks);
}

// The drain calls the program's allocator, and others wait for the drain. So it starts no zone.
bool is_on_drain() noexcept;

class recorder {
 public:
  recorder(buffer_sizes sizes, tick_clock clock, const probe_settings& probing = {});
  recorder(const recorder&) = delete;
  recorder& operator=(const recorder&) = delete;
  ~recorder() { finish(); }

  const tick_clock& clock() const noexcept { return clock_; }
  arrival_watch& arrivals() noexcept { return scanner_.arrivals(); }
  std::int64_t tick_with(effort wanted) const noexcept { return scanner_.tick_with(wanted); }
  std::uint64_t lost_events() const;
  std::uint64_t lost_details() const;  // calls and edges of zones

  // When the probes last resumed. What a thread noted before then is stale.
  std::uint64_t resumed_at() const noexcept { return resumed_at_.load(relaxed); }

  std::vector<event_ring*> open_rings(std::size_t workers);

  // For rings whose workers have ended. Returns once their events have been handed on.
  void close_rings(const std::vector<event_ring*>& rings);

  // Null without memory. The second is for the observed thread itself.
  probe* open_probe(const observed_thread& thread, std::uint16_t worker, stack_finder stacks,
                    code_range links) noexcept;
  void close_probe(probe& ended) noexcept;

  // Null if none is free.
  zone_block* take_zone_block(std::uint16_t worker) noexcept;
  void count_lost_zone() noexcept { zones_.count_loss(); }

  // Sets the event's time, and gives it. Kernel threads share one ring, so that their number does not change the memory
  // in use.
  std::uint64_t record_from_kernel_thread(trace::event happened) noexcept;

  // The rest wait for the drain, so they are not for a worker.

  // The probes start out paused.
  void resume_probes();
  void pause_probes();

  // It gets what happens from now on. Gives that moment, in ticks.
  std::uint64_t add_output(std::shared_ptr<output> added);

  // Completes it, with all that has happened so far. False if the recorder has finished.
  bool end_output(const output& ended);

  // Calls `task` on the drain, after a whole pass. False if the recorder has finished.
  bool after_pass(const std::function<void()>& task);

  void describe_runtime(std::size_t workers, const std::string& io_backend);

  // Completes every output. Workers may go on writing to their rings, in vain.
  void finish(trace::graph_summary graph = {});

 private:
  struct outlet {
    std::shared_ptr<output> to;
    std::uint64_t zero = 0;  // its time zero, in nanoseconds since start_ticks_
    std::uint64_t lost_before = 0;
  };

  // recorder.cpp
  void hurry_if_filling() noexcept;
  void count_workers();  // under the mutex
  void resume(probe& paused);
  void pause_all_probes() noexcept;

  // recorder_drain.cpp
  void drain_until_finished() noexcept;
  void wait_for_next_pass(std::chrono::microseconds pause);
  double drain_details(std::span<const std::shared_ptr<probe>> probes, instant cut_instant);
  double drain_events(const std::vector<event_ring*>& rings);
  void take_event(const trace::event& next, std::uint16_t worker);
  void hand_on_events();
  void choose_effort();
  std::uint64_t since_start(std::uint64_t ticks) const noexcept {
    return clock_.nanoseconds_between(start_ticks_, ticks);
  }
  std::uint64_t time_for(const outlet& one) const noexcept {
    return since_start(cut_) - std::min(since_start(cut_), one.zero);
  }

  const tick_clock clock_;
  const buffer_sizes sizes_;
  const probe_settings probing_;

  // The drain's.
  std::vector<outlet> outlets_;
  std::uint64_t start_ticks_ = 0;  // when the first of them was added
  std::uint64_t cut_ = 0;          // of the latest pass
  detail_feed details_;
  std::vector<trace::event> batch_;  // fixed in size
  std::size_t batch_size_ = 0;
  std::uint64_t slowest_in_batch_ns_ = 0;
  std::set<std::uint16_t> losing_;  // workers, as of the latest event
  effort effort_ = effort::full;

  spin_lock kernel_threads_lock_;
  event_ring kernel_threads_ring_;
  zone_buffers zones_;
  futex_signal hurry_;  // ends the drain's pause
  atomic<bool> is_resting_{false};
  atomic<std::uint64_t> resumed_at_{0};
  scanner scanner_;
  stop_watcher stops_;  // left running at exit, when the program may have reused its descriptors

  std::mutex probes_mutex_;  // held while a probe opens, closes, pauses or resumes; taken before the next
  bool are_probes_paused_ = true;

  mutable std::mutex mutex_;  // guards the rest; never held while an output is called
  std::condition_variable changed_;
  std::vector<std::unique_ptr<event_ring>> rings_;  // by worker number; null where one is free
  std::vector<std::shared_ptr<probe>> probes_;
  std::vector<const std::function<void()>*> tasks_;  // for after the next pass
  std::size_t workers_ = 0;                          // of the latest runtime
  trace::graph_summary last_graph_;                  // fixed once it is finishing
  std::uint64_t lost_by_closed_rings_ = 0;
  std::uint64_t lost_by_closed_probes_ = 0;
  std::uint64_t passes_begun_ = 0;
  std::uint64_t passes_done_ = 0;

  bool finishing_ = false;
  bool finished_ = false;
  std::thread drain_;
};

}  // namespace ldb::detail
