// Gives each logged call its length, and divides that by what its thread was doing.
//
// A call is logged at its end, when its birth is long past. So the first pass collects the births, and the second reads
// each thread's clock as it passes them. Memory grows with the calls, and not with the switches.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "profiler/analysis/births.hpp"
#include "profiler/analysis/delay_log.hpp"
#include "profiler/analysis/loss_tracker.hpp"
#include "profiler/analysis/span_set.hpp"

namespace ldb::analysis {

struct time_split {
  std::uint64_t running_ns = 0;
  std::uint64_t blocked_ns = 0;  // in one of ldb's waits, or in the kernel
  std::uint64_t waiting_ns = 0;  // for a worker, or with its worker for a CPU
  std::uint64_t unknown_ns = 0;  // across lost events, or on a kernel thread

  time_split& operator+=(const time_split& more) noexcept;
  std::uint64_t total_ns() const noexcept;

  friend bool operator==(const time_split&, const time_split&) = default;
};

struct timed_call {
  birth began;
  std::uint64_t duration_ns = 0;  // of an open call, a lower bound
  time_split split;               // sums to that, for a call that returned
  bool is_uncertain = false;      // it was born in a gap, and may have been too short to count
  bool was_seen_open = false;     // some call of this thread and generation was
};

class call_timer {
 public:
  // Every event of the first pass.
  void collect(const trace::event& happened);
  void cut_short() { generations_.cut_short(); }
  void start_second_pass();

  // Every event of the second. Gives a result for a call or an open call.
  std::optional<timed_call> replay(const trace::event& happened);

 private:
  enum class phase : std::uint8_t { unknown, running, blocked, runnable, preempted, in_kernel };

  struct wanted_birth {
    trace::thread_id thread = trace::no_thread;
    std::uint64_t generation = 0;
    std::uint32_t uses = 0;
    bool by_worker = false;
    bool was_seen_open = false;
  };

  struct known_birth {
    birth began;
    time_split clock;
    std::uint32_t uses = 0;
    bool was_seen_open = false;
  };

  // From `time` on, the thread is in this phase.
  struct mark {
    std::uint64_t time = 0;
    phase doing = phase::unknown;
    std::uint16_t worker = trace::no_worker;
    time_split clock{};
  };

  struct thread_state {
    std::size_t next_birth = 0;  // its births that are still to be placed
    std::size_t end_birth = 0;
    bool woken_early = false;
    std::vector<mark> marks{1};  // back to the first of those
    std::map<std::uint64_t, known_birth> births{};
  };

  thread_state* catch_up(trace::thread_id id, std::uint64_t now, bool begins_generation);
  void place(thread_state& thread, const wanted_birth& wanted, std::uint64_t latest) const;
  void enter(thread_state& thread, std::uint64_t now, phase doing, std::uint16_t worker) const;
  time_split clock_at(const mark& last, std::uint64_t time) const;
  void context_switch(const trace::event& happened);
  void wake(const trace::event& happened);
  void kernel_switch(const trace::event& happened);
  std::optional<timed_call> time_call(const trace::event& happened);

  generation_log generations_;
  delay_log delays_;
  span_set blind_;  // where switches may be missing
  loss_tracker losses_;
  std::uint64_t loss_start_ = 0;
  std::uint64_t skip_start_ = 0;
  std::vector<wanted_birth> wanted_;

  std::unordered_map<trace::thread_id, thread_state> threads_;  // only those with calls
  std::unordered_map<std::uint16_t, trace::thread_id> running_;
};

}  // namespace ldb::analysis
