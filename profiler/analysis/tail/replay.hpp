// Builds the history of threads, workers and locks from events that follow one another without a loss.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <vector>

#include "profiler/analysis/tail/backlog.hpp"
#include "profiler/analysis/tail/history.hpp"
#include "profiler/analysis/tail/record_pool.hpp"
#include "profiler/analysis/tail/worker_replay.hpp"

namespace ldb::analysis {

// What outlasts a loss.
struct lasting_history {
  id_map<thread_identity> identities;  // of the threads that have not exited

  void note_spawn(const trace::event& happened);
  void note_switch(const trace::event& happened) {
    if (static_cast<trace::reason>(happened.detail) == trace::reason::exit) identities.erase(happened.thread);
  }
};

class replay {
 public:
  // Nothing is assumed about the time before `start`. The references must outlive this.
  replay(std::uint64_t start, const stall_limits& limits, const lasting_history& lasting)
      : start_{start}, now_{start}, limits_{limits}, lasting_{lasting} {}

  void add(const trace::event& happened);
  void add_stop(std::uint64_t from, std::uint64_t to);  // before the first event after it

  // Brings the tracks up to `now`, with what is known so far of the holds that are still going on.
  void catch_up(std::uint64_t now);
  void finish(std::uint64_t now);  // the same when no more events follow

  // From when on the tracks may yet read differently: a turn or a hold may prove long, or a queue drain in time.
  std::uint64_t undecided_since() const;

  // Forgets what ended by `time`. It visits that many tracks.
  void trim(std::uint64_t time);
  std::size_t changed_tracks() const noexcept { return threads_.changed().size() + locks_.changed().size(); }

  // Null if no event spoke of it.
  const thread_track* thread(trace::thread_id id) const;
  const worker_track* worker(std::uint16_t number) const;
  const lock_track* lock(std::uint64_t address) const;

  const std::vector<const worker_track*>& workers() const noexcept { return worker_tracks_; }
  std::size_t thread_count() const noexcept { return threads_.size(); }
  const stall_limits& limits() const noexcept { return limits_; }
  std::uint64_t now() const noexcept { return now_; }

 private:
  static constexpr std::uint64_t longest_wake_ns = 20'000;

  struct thread_state;
  struct lock_state;

  struct hold {
    thread_state* thread = nullptr;
    lock_state* lock = nullptr;
    trace::chain_id site = trace::no_chain;
    bool shared = false;
    bool had_waiters = false;
    std::uint64_t since = 0;
    std::uint64_t held_up_before_ns = 0;
    std::uint64_t limit_ns = 0;
    std::uint64_t context_changes = 0;  // of its thread, once it had the lock
  };
  using hold_list = std::list<hold>;

  // The part of a thread's state that owns no memory.
  struct thread_facts {
    std::uint64_t held_up_ns = 0;  // in run queues and in waits for other threads, before the current segment
    std::uint64_t context_changes = 0;
    std::uint64_t first_run = never;
    std::uint64_t exited = never;
    std::uint16_t last_worker = trace::no_worker;
    worker_replay* queued_on = nullptr;
    lock_state* queued_for = nullptr;   // from blocking on a lock until it runs again
    lock_state* woken_for = nullptr;    // from its wake until it takes the lock or stops again
    lock_state* in_line_for = nullptr;  // while a request of its waits at a semaphore, a channel or the like
    std::uint64_t queued_since = 0;

    bool woken_early = false;
    bool wake_overdue = false;  // it ran before its wake was logged
    trace::outcome early_outcome = trace::outcome::woken;
    std::uint16_t early_waker = trace::no_worker;

    std::uint32_t open_requests = 0;
    std::uint64_t first_request = 0;  // the oldest open one, which its work is named after
    std::uint64_t request_since = 0;  // when it last went from none to one
    trace::name_id request_name = trace::no_name;
    bool inherits_request = false;
    trace::name_id inherited_name = trace::no_name;
    std::uint64_t input_descriptor = never;

    std::uint64_t step_start = never;  // never while it is idle
    std::uint64_t step_held_up_before_ns = 0;
    std::uint64_t batch_start = 0;  // of the last step that did more than wake a thread
    std::uint64_t usual_step_ns = 0;

    bool in_request() const noexcept { return open_requests > 0 || inherits_request; }
    trace::name_id works_on() const noexcept { return open_requests > 0 ? request_name : inherited_name; }
  };

  struct thread_state : thread_facts {
    trace::thread_id id = trace::no_thread;
    bool is_listed = false;
    thread_track track;
    std::vector<hold_list::iterator> holds;  // oldest first
    backlog clients;

    thread_phase phase() const noexcept {
      return track.segments.empty() ? thread_phase::unknown : track.segments.back().phase;
    }
    void recycle();
  };

  struct lock_state {
    std::uint64_t id = 0;
    bool is_listed = false;
    lock_track track;
    hold_list holds;  // oldest first
    trace::name_id name = trace::no_name;
    std::uint64_t queued = 0;
    bool has_queued_requests = false;  // since it last had no queue
    std::uint64_t woken = 0;           // how many threads' woken_for point here
    thread_state* heir = nullptr;
    backlog waiters;

    std::uint64_t in_line = 0;
    std::uint64_t line_moved = 0;  // when the line formed, or someone last got through it
    std::uint64_t usual_gap_ns = 0;

    void recycle() { *this = {}; }
  };

  struct worker_state {
    worker_replay replay;
    thread_state* running = nullptr;
  };

  struct open_request {
    trace::name_id name = trace::no_name;
    trace::thread_id thread = trace::no_thread;  // none while it is suspended
    std::uint64_t suspended_at = 0;
  };

  struct wait_figures {
    std::uint64_t count = 0;
    std::uint64_t total_ns = 0;
  };

  // replay.cpp: threads and workers
  thread_state& thread_of(trace::thread_id id);
  worker_state* worker_of(std::uint16_t number);  // null for a kernel thread
  thread_state& unexpected_actor(const trace::event& happened, const worker_state* worker);
  thread_state& add_thread(trace::thread_id id);
  worker_state* add_worker(std::uint16_t number);
  thread_state& actor_of(const trace::event& happened);
  worker_replay* worker_under(const thread_state& thread);  // null unless it is running on one
  std::uint64_t held_up_ns(const thread_state& thread) const;
  thread_segment& enter_phase(thread_state& thread, thread_phase phase, std::uint16_t worker);
  void make_runnable(thread_state& thread, std::uint16_t worker);
  void spawn(const trace::event& happened);
  void context_switch(const trace::event& happened);
  void leave(thread_state& thread, const trace::event& happened);
  void enter(thread_state& thread, std::uint16_t worker);
  void begin_turn(thread_state& thread);
  void note_context(thread_state& thread);
  record_fate trim_thread(thread_state& thread, std::uint64_t time);

  // replay_waits.cpp: how waits end
  void wake(const trace::event& happened);
  void hold_back(const trace::event& happened);
  void end_wait(thread_state& thread, trace::outcome how, std::uint16_t worker);
  std::uint64_t ready_time(const thread_segment& wait, const trace::event& wake);
  void note_waker(thread_state& thread, const trace::event& wake);
  void join_line(thread_state& thread, std::uint64_t object);
  void move_line(lock_state& line, trace::thread_id waker);
  void leave_line(thread_state& thread);
  void note_fork(thread_state& parent, const thread_state& child);

  // replay_requests.cpp: requests and steps
  void request(thread_state& actor, const trace::event& happened);
  void release_request(std::uint64_t id, open_request& open);
  void begin_step(thread_state& thread);
  void end_step(thread_state& thread, std::uint64_t& usual_ns);
  void become_idle(thread_state& thread);

  // replay_skips.cpp: what began before the recording did, or went on
  void carry(const trace::event& told);
  void carry_state(thread_state& thread, const trace::event& told);
  void note_unseen_hold(const thread_state& thread, std::uint64_t address);

  // replay_locks.cpp
  lock_state& lock_of(std::uint64_t address);
  void acquire(thread_state& thread, const trace::event& happened);
  void release(const trace::event& happened);
  void drop_hold(hold_list::iterator held);
  bool judge_hold(const hold& held);
  void join_queue(thread_state& thread, const trace::event& happened);
  void leave_queue(thread_state& thread);
  void become_heir(thread_state& thread);
  void cease_as_heir(thread_state& thread);
  void note_obstacle(lock_state& lock);
  record_fate trim_lock(lock_state& lock, std::uint64_t time) const;

  std::uint64_t start_;
  std::uint64_t now_;
  bool follows_skip_ = false;
  const stall_limits& limits_;
  const lasting_history& lasting_;

  record_pool<thread_state> threads_;
  record_pool<lock_state> locks_;
  std::vector<std::unique_ptr<worker_state>> workers_;
  std::vector<const worker_track*> worker_tracks_;
  id_map<open_request> requests_;
  id_map<std::uint64_t> usual_request_steps_ns_;  // by name
  id_map<wait_figures> prompt_io_waits_;          // by site; those that no stall prolonged
  hold_list spare_holds_;
};

}  // namespace ldb::analysis
