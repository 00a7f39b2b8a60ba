// The drain's work on what the probes collect: calls, the kernel's switches, samples, and the counts of their losses.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "profiler/recorder/probe.hpp"

namespace ldb::detail {

class detail_feed {
 public:
  // Collects up to `cut`, which was the moment `cut_instant`. Gives how full the fullest log was.
  double collect(std::span<const std::shared_ptr<probe>> probes, std::uint64_t cut, instant cut_instant);

  // Adds an event at `cut` if `total` has grown.
  void note_losses(trace::detail_kind what, std::uint64_t total, std::uint64_t cut);

  // In order of time, which is in ticks.
  std::span<const trace::event> events() const noexcept { return events_; }

  // Must see every event in order, with its time in nanoseconds. False for one that the trace is better without.
  bool prepare(trace::event& happened) {
    if (happened.kind >= trace::event_kind::worker_off || happened.worker >= workers_.size()) [[unlikely]]
      return prepare_rare(happened);
    worker_state& state = workers_[happened.worker];
    if (happened.kind == trace::event_kind::context_switch) state.runs_thread = happened.other != trace::no_thread;
    state.idle_since = 0;
    return true;
  }

  // For a recording that begins in the middle of a turn, or of a worker's sleep.
  void assume(std::uint16_t worker, bool runs_thread);

 private:
  struct worker_state {
    bool runs_thread = false;
    bool is_off = false;           // as far as the trace knows
    std::uint64_t idle_since = 0;  // if it is off, and the trace does not know
  };

  bool prepare_rare(trace::event& happened);
  void add_loss(trace::detail_kind what, std::uint64_t total, std::uint64_t& told, std::uint64_t cut);

  std::vector<trace::event> events_;
  std::vector<worker_state> workers_;
  std::array<std::uint64_t, 8> told_losses_{};  // by kind
};

}  // namespace ldb::detail
