// Follows one worker: its turns, its time off a CPU, and the queues that its stalls leave.
//
// A turn lasts from a switch or a request's boundary to the next of either. So a thread that serves a thousand
// pipelined requests without yielding takes a thousand ordinary turns, and is no hog.
// A round lasts from one visit of the worker's own loop with an empty run queue to the next.
#pragma once

#include <cstdint>
#include <optional>

#include "profiler/analysis/tail/backlog.hpp"
#include "profiler/analysis/tail/history.hpp"

namespace ldb::analysis {

class worker_replay {
 public:
  // What it has been doing since `known_since` shows with its first event.
  worker_replay(std::uint16_t number, std::uint64_t known_since, const stall_limits& limits);

  const worker_track& track() const noexcept { return track_; }
  bool known() const noexcept { return present().phase != worker_phase::unknown; }
  bool in_loop() const noexcept { return present().phase == worker_phase::loop; }

  worker_segment& begin_turn(std::uint64_t now);  // the caller says whose it is
  void enter_loop(std::uint64_t now);
  // Its first switch came from there.
  void assume_loop() noexcept { track_.segments.back().phase = worker_phase::loop; }
  void end_skip(std::uint64_t now);
  void lose_track(std::uint64_t now);  // the events contradict each other

  void kernel_event(const trace::event& happened);
  void was_stopped(std::uint64_t from, std::uint64_t to);

  void enqueued() noexcept { ++queued_; }
  void dequeued() noexcept { --queued_; }

  // A stall ended here. A long hold counts too, for its waiters are about to crowd this worker.
  void expect_backlog(const stall& cause, std::uint64_t now);
  void note_wait(std::uint64_t waited_ns) noexcept { backlog_.note_wait(waited_ns); }

  // From when on its track may yet read differently.
  std::uint64_t undecided_since(std::uint64_t now) const noexcept;

  // Since when it could not have noticed I/O. Empty if it is polling, and has been for a while.
  std::optional<std::uint64_t> blind_since(std::uint64_t now) const noexcept;

  void finish();
  void trim(std::uint64_t time);

 private:
  const worker_segment& present() const noexcept { return track_.segments.back(); }
  worker_segment& enter(std::uint64_t now, worker_phase phase);
  void come_back(std::uint64_t now);
  void add_off(std::uint64_t start, std::uint64_t end, absence why);

  const stall_limits& limits_;
  worker_track track_;

  std::uint64_t queued_ = 0;
  std::uint64_t left_loop_ = 0;
  std::uint64_t round_start_ = 0;
  std::uint64_t last_idle_;
  bool round_over_ = true;
  std::optional<stall> kept_in_loop_;  // by the kernel, during this stay
  backlog backlog_;
};

}  // namespace ldb::analysis
