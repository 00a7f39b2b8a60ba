// Owns the rings, and drains them into a trace file from a kernel thread of its own.
//
// Each pass of the drain reads the clock, then the rings, and writes what is older than that reading, merged by time.
// A producer publishes an event before it does anything that another thread could react to. So whatever caused an event
// in a pass is in that pass or an earlier one, and the file is consistent wherever it is cut.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <ldb/detail/spin_lock.hpp>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "base/clock.hpp"
#include "base/file.hpp"
#include "profiler/format/records.hpp"
#include "profiler/recorder/detail_feed.hpp"
#include "profiler/recorder/event_ring.hpp"
#include "profiler/recorder/scanner.hpp"
#include "profiler/recorder/stop_watcher.hpp"
#include "profiler/recorder/zone_buffers.hpp"

namespace ldb::trace {
class writer;
}

namespace ldb::detail {

class recorder {
 public:
  // `buffer_bytes` is shared among the rings of one runtime's workers and the ring of the kernel threads. Zones get as
  // much again, and calls a quarter.
  recorder(unique_fd file, std::string path, trace::process_info process, std::size_t buffer_bytes, tick_clock clock,
           const probe_settings& probing = {});
  recorder(const recorder&) = delete;
  recorder& operator=(const recorder&) = delete;
  ~recorder() { finish(); }

  const tick_clock& clock() const noexcept { return clock_; }
  arrival_watch& arrivals() noexcept { return scanner_.arrivals(); }
  std::uint64_t lost_events() const;
  std::uint64_t lost_details() const;  // calls and edges of zones

  // For a recording that began before there was a runtime to describe.
  void describe_runtime(std::size_t workers, const std::string& io_backend);

  std::vector<event_ring*> open_rings(std::size_t workers);

  // For rings whose workers have ended. Returns once their events are in the file.
  void close_rings(const std::vector<event_ring*>& rings);

  // Both on the kernel thread that is to be observed. Null without memory.
  probe* open_probe(std::uint16_t worker, stack_finder stacks, code_range links) noexcept;
  void close_probe(probe& ended) noexcept;

  // Null if none is free.
  zone_block* take_zone_block(std::uint16_t worker) noexcept;
  void count_lost_zone() noexcept { zones_.count_loss(); }

  // Sets the event's time. Kernel threads share one ring, so that their number does not change the memory in use.
  void record_from_kernel_thread(trace::event happened) noexcept;

  // Completes the file. Workers may go on writing to their rings, in vain.
  void finish(trace::graph_summary resources = {});

 private:
  void hurry_if_filling() noexcept;
  void count_workers();  // under the mutex
  void drain_until_finished() noexcept;
  double drain_once(trace::writer& output, std::uint64_t cut, const std::vector<event_ring*>& rings);
  void write_event(trace::writer& output, trace::event next);
  std::uint64_t since_start(std::uint64_t ticks) const noexcept {
    return clock_.nanoseconds_between(start_ticks_, ticks);
  }
  void write(std::string_view bytes);
  void write_out();

  const tick_clock clock_;
  const std::uint64_t start_ticks_;
  const std::string path_;
  const std::size_t buffer_bytes_;
  const probe_settings probing_;

  unique_fd file_;         // the drain's; closed after a failed write
  std::string unwritten_;  // the drain's
  detail_feed details_;    // the drain's

  spin_lock kernel_threads_lock_;
  event_ring kernel_threads_ring_;
  zone_buffers zones_;
  scanner scanner_;
  stop_watcher stops_;  // left running at exit, when the program may have reused its descriptors
  futex_signal hurry_;  // ends the drain's pause

  mutable std::mutex mutex_;  // guards the rest; never held while the file is written
  std::condition_variable changed_;
  std::vector<std::unique_ptr<event_ring>> rings_;  // by worker number; null where one is free
  std::vector<std::shared_ptr<probe>> probes_;
  trace::process_info process_;
  trace::graph_summary resources_;  // fixed once it is finishing
  std::uint64_t lost_by_closed_rings_ = 0;
  std::uint64_t lost_by_closed_probes_ = 0;
  std::uint64_t passes_begun_ = 0;
  std::uint64_t passes_done_ = 0;

  bool finishing_ = false;
  bool finished_ = false;
  std::thread drain_;
};

}  // namespace ldb::detail
