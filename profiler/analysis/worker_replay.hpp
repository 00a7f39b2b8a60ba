// Follows one worker, and marks its stalls and their drains.
//
// A turn lasts from a switch or a request's boundary to the next of either. So a thread that serves a thousand
// pipelined requests without yielding takes a thousand ordinary turns, and is no hog.
// A round lasts from one visit of the worker's own loop with an empty run queue to the next.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "profiler/analysis/backlog.hpp"
#include "profiler/analysis/history.hpp"

namespace ldb::analysis {

class worker_replay {
 public:
  // What it has been doing since `known_since` shows with its first event.
  worker_replay(std::uint16_t number, std::uint64_t known_since, const stall_limits& limits, stall_list& stalls)
      : number_{number}, limits_{limits}, stalls_{stalls}, since_{known_since}, marked_until_{known_since} {}

  const worker_track& track() const noexcept { return track_; }
  bool known() const noexcept { return state_ != state::unknown; }

  void begin_turn(std::uint64_t now, const culprit& who, bool in_request);
  void enter_loop(std::uint64_t now);
  void assume_loop() noexcept { state_ = state::loop; }  // its first switch came from there
  void lose_track(std::uint64_t now);                    // the events contradict each other

  // The running thread took or released a lock, and the turn goes on under another name.
  void took_lock(std::uint64_t now, const culprit& who);
  void released_lock(std::uint64_t now, const culprit& who);

  void enqueued() noexcept { ++queued_; }
  void dequeued() noexcept { --queued_; }

  // A long hold ended here, and its waiters are about to crowd this worker.
  void expect_backlog(stall* cause, std::uint64_t now) noexcept { backlog_.begin(cause, cause->length_ns, now); }

  std::uint64_t undecided_since(std::uint64_t now) const noexcept { return backlog_.undecided_since(now); }

  // Since when it could not have noticed I/O. Empty if it is polling, and has been for a while.
  std::optional<std::uint64_t> blind_since(std::uint64_t now) const noexcept;
  bool in_loop() const noexcept { return state_ == state::loop; }

  // Marks what is still going on, as far as `now`.
  void catch_up(std::uint64_t now);
  void finish(std::uint64_t now);
  void trim(std::uint64_t time);

 private:
  enum class state : std::uint8_t { unknown, loop, turn };

  struct turn_part {
    std::uint64_t start = 0;
    culprit who;
  };

  void end_state(std::uint64_t now);
  void mark_turn(std::uint64_t now);
  void mark(std::uint64_t start, std::uint64_t end, stall* cause, activity unexplained);

  std::uint16_t number_;
  const stall_limits& limits_;
  stall_list& stalls_;
  worker_track track_;

  state state_ = state::unknown;
  std::uint64_t since_;
  std::uint64_t marked_until_;

  bool in_request_ = false;
  std::vector<turn_part> parts_;           // of this turn, as far as they are not marked yet
  std::map<culprit, stall*> turn_stalls_;  // of this turn, once it has proved long

  std::uint64_t queued_ = 0;
  std::uint64_t left_loop_ = 0;
  std::uint64_t round_start_ = 0;
  bool round_over_ = true;
  backlog backlog_;
};

}  // namespace ldb::analysis
