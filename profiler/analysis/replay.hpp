// Builds the history of threads, workers and locks from events that follow one another without a loss.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <unordered_map>
#include <vector>

#include "profiler/analysis/backlog.hpp"
#include "profiler/analysis/history.hpp"
#include "profiler/analysis/worker_replay.hpp"

namespace ldb::analysis {

// What outlasts a loss.
struct lasting_history {
  std::unordered_map<trace::thread_id, thread_identity> identities;  // of the threads that have not exited
  stall_list stalls;

  void note_spawn_or_exit(const trace::event& happened);
};

class replay {
 public:
  // Nothing is assumed about the time before `start`. The references must outlive this.
  replay(std::uint64_t start, const stall_limits& limits, lasting_history& lasting)
      : start_{start}, now_{start}, limits_{limits}, lasting_{lasting} {}

  void add(const trace::event& happened);

  // Brings the tracks up to `now`, with what is known so far of the turns and holds that are still going on.
  void catch_up(std::uint64_t now);
  void finish(std::uint64_t now);  // the same when no more events follow

  // The start of the oldest backlog that may yet drain in time; the present if there is none.
  std::uint64_t undecided_since() const;

  // Forgets what ended by `time`.
  void trim(std::uint64_t time);
  std::size_t track_count() const noexcept { return threads_.size() + locks_.size(); }

  // Null if no event spoke of it.
  const thread_track* thread(trace::thread_id id) const;
  const worker_track* worker(std::uint16_t number) const;
  const lock_track* lock(std::uint64_t address) const;

  const stall_limits& limits() const noexcept { return limits_; }

 private:
  struct thread_state;
  struct lock_state;

  struct hold {
    thread_state* thread = nullptr;
    lock_state* lock = nullptr;
    culprit who;
    bool in_request = false;
    bool shared = false;
    bool had_waiters = false;
    std::uint64_t since = 0;
    std::uint64_t held_up_before_ns = 0;
    stall* cause = nullptr;  // once it has proved long
  };
  using hold_list = std::list<hold>;

  struct thread_state {
    trace::thread_id id = trace::no_thread;
    thread_track track;
    std::vector<hold_list::iterator> holds;  // oldest first
    std::uint64_t held_up_ns = 0;            // in run queues and lock waits, before the current segment
    std::uint64_t exited = never;
    std::uint16_t last_worker = trace::no_worker;
    worker_replay* queued_on = nullptr;
    lock_state* queued_for = nullptr;  // from blocking on a lock until it runs again
    lock_state* woken_for = nullptr;   // from its wake until it takes the lock or stops again

    bool woken_early = false;
    bool wake_overdue = false;  // it ran before its wake was logged
    trace::outcome early_outcome = trace::outcome::woken;
    std::uint16_t early_waker = trace::no_worker;

    std::uint32_t open_requests = 0;
    std::uint64_t first_request = 0;  // the oldest open one, which its work is named after
    trace::name_id request_name = trace::no_name;
    std::uint64_t input_descriptor = never;

    thread_phase phase() const noexcept {
      return track.segments.empty() ? thread_phase::unknown : track.segments.back().phase;
    }
  };

  struct lock_state {
    lock_track track;
    hold_list holds;  // oldest first
    trace::name_id name = trace::no_name;
    std::uint64_t queued = 0;
    std::uint64_t woken = 0;  // how many threads' woken_for point here
    thread_state* heir = nullptr;
    backlog waiters;
  };

  struct worker_state {
    worker_replay replay;
    thread_state* running = nullptr;
  };

  struct open_request {
    trace::name_id name = trace::no_name;
    trace::thread_id thread = trace::no_thread;  // none while it is suspended
  };

  struct wait_figures {
    std::uint64_t count = 0;
    std::uint64_t total_ns = 0;
  };

  // replay.cpp: threads, workers and requests
  thread_state& thread_of(trace::thread_id id);
  worker_state* worker_of(std::uint16_t number);  // null for a kernel thread
  thread_state& actor_of(const trace::event& happened);
  worker_replay* worker_under(const thread_state& thread);  // null unless it is running on one
  void enter_phase(thread_state& thread, const thread_segment& segment);
  void make_runnable(thread_state& thread, std::uint16_t worker);
  void spawn(const trace::event& happened);
  void context_switch(const trace::event& happened);
  void leave(thread_state& thread, const trace::event& happened);
  void enter(thread_state& thread, std::uint16_t worker);
  void wake(const trace::event& happened);
  void end_wait(thread_state& thread, trace::outcome how, std::uint16_t worker);
  std::uint64_t ready_time(const thread_segment& wait, const trace::event& wake);
  void request(const trace::event& happened);
  void begin_turn(thread_state& thread);
  static culprit culprit_of(const thread_state& thread);
  std::uint64_t held_up_ns(const thread_state& thread) const;

  // replay_locks.cpp
  void acquire(const trace::event& happened);
  void release(const trace::event& happened);
  void drop_hold(hold_list::iterator held);
  void judge_hold(hold& held);
  void join_queue(thread_state& thread, const trace::event& happened);
  void leave_queue(thread_state& thread);
  void become_heir(thread_state& thread);
  void cease_as_heir(thread_state& thread);
  void note_obstacle(lock_state& lock);

  std::uint64_t start_;
  std::uint64_t now_;
  const stall_limits& limits_;
  lasting_history& lasting_;

  std::unordered_map<trace::thread_id, thread_state> threads_;
  std::vector<std::unique_ptr<worker_state>> workers_;
  std::unordered_map<std::uint64_t, lock_state> locks_;
  std::unordered_map<std::uint64_t, open_request> requests_;
  std::unordered_map<trace::chain_id, wait_figures> prompt_io_waits_;  // those that no stall prolonged
  hold_list spare_holds_;
};

}  // namespace ldb::analysis
