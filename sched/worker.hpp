// A kernel thread that runs ldb threads. Its code is in four files:
//
//   worker_switch.cpp   from thread to thread, which is the hot path
//   worker_loop.cpp     the loop on its native stack: timers, polling and resting
//   worker_steal.cpp    taking work from other workers
//   worker_steer.cpp    asking the policy, while a resource is scarce
//
// A thread that blocks switches straight to the next one. The loop runs only when there is none, or upkeep is due.
//
// 1. A thread is published (queued again, parked or freed) only after the switch, by whoever runs next. Otherwise
//    another worker could resume it while it is still on its stack.
// 2. After a switch, code must ask again which worker it is on. `this` is the one that it left.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/clock.hpp"
#include "base/random.hpp"
#include "sched/idle_workers.hpp"
#include "sched/inbox.hpp"
#include "sched/observer.hpp"
#include "sched/policy/lap_counter.hpp"
#include "sched/poller.hpp"
#include "sched/record_cache.hpp"
#include "sched/run_queue.hpp"
#include "sched/thread_registry.hpp"
#include "sched/timer_heap.hpp"
#include "sched/tracepoints.hpp"
#include "stacks/stack_pool.hpp"

extern "C" {
[[gnu::visibility("hidden")]] extern __thread ldb::detail::worker* ldb_current_worker;
extern __thread std::int16_t ldb_locks_held;  // by the running thread
extern __thread ldb::trace::thread_id
    ldb_running_thread;  // for a lock to note its holder; zero on other kernel threads
}

namespace ldb::detail {

class scheduler;

class worker : private context_entry {
 public:
  struct counters {
    atomic<std::uint64_t> switches{0};
    atomic<std::uint64_t> steals{0};
    atomic<std::uint64_t> sleeps{0};
  };

  worker(scheduler& owner, std::size_t index, std::unique_ptr<poller> io);

  // Null on any other kernel thread.
  static worker* current() noexcept {
    worker* self = nullptr;
    LDB_LOAD_THREAD_LOCAL(ldb_current_worker, self);
    return self;
  }

  // For anyone.

  scheduler& owner() const noexcept { return scheduler_; }
  std::size_t index() const noexcept { return index_; }
  poller& io() const noexcept { return *poller_; }
  timer_heap& timers() noexcept { return timers_; }
  thread_registry& registry() noexcept { return registry_; }
  const counters& counted() const noexcept { return counters_; }

  // It changes at each switch, and at a yield that finds no other thread to run.
  [[gnu::no_sanitize_thread]] std::uint64_t progress() const noexcept {
    const auto left = static_cast<std::uint32_t>(__atomic_load_n(&switches_until_upkeep_, __ATOMIC_RELAXED));
    return counters_.switches.load(relaxed) << 32 | left;
  }

  // For a census, which reads it as uncertain memory.
  const void* place_of_running() const noexcept { return static_cast<const void*>(&running_); }

  // Gives it a runnable thread.
  void post(thread_record& thread) noexcept;

  // Makes it look at the scheduler's state soon.
  void interrupt() noexcept;

  // Once every worker has ended.
  void close_poller() noexcept { poller_.reset(); }

  // For its own kernel thread.

  // Returns when the scheduler stops.
  void run() noexcept;

  thread_record* running() const noexcept { return running_; }  // null in the loop

  // For a signal handler. In the middle of a switch, the stack in use is still that of the thread that leaves.
  std::array<const thread_record*, 2> threads_in_play() const noexcept { return {running_, leaving_}; }

  observer& observing() noexcept { return observer_; }
  stack_cache& stacks() noexcept { return stacks_; }
  record_cache& records() noexcept { return records_; }
  fast_random& random() noexcept { return random_; }

  situation situation_at(instant now) noexcept;

  trace::thread_id new_thread_id() noexcept {
    if (next_id_ == last_id_) [[unlikely]] {
      next_id_ = allocate_thread_ids(ids_per_batch);
      last_id_ = next_id_ + ids_per_batch;
    }
    return next_id_++;
  }

  bool may_run(const thread_record& thread) const noexcept {
    return thread.home == this || (!thread.pinned && thread.home != nullptr && &thread.home->scheduler_ == &scheduler_);
  }

  // A woken thread runs next, while what its waker wrote is still in the cache. A new one goes to the back.
  void schedule_woken(thread_record& thread) noexcept {
    if (running_ == nullptr || !queue_.push_next(thread)) enqueue(thread);
    if (running_ != nullptr) share_backlog();
  }

  void schedule_new(thread_record& thread) noexcept {
    enqueue(thread);
    share_backlog();
  }

  // Takes a queued thread, so that the caller can switch to it. False if it is not here, or others have waited too
  // long.
  [[nodiscard]] bool take_for_join(thread_record& thread) noexcept {
    return may_overtake(fork_join_cycles) && queue_.take(thread);
  }

  void add_timer(timer& added, instant due) noexcept;

  // The analysis takes it that a poll leaves nothing ready behind, and the policy can choose only among the threads
  // that it sees. Otherwise a backlog is cheaper to leave with the kernel.
  bool needs_every_event() const noexcept { return steers_ || recording.load(relaxed); }

  // From now on it polls between threads too.
  void note_io() noexcept {
    if (!uses_io_.load(relaxed)) [[unlikely]] {
      uses_io_.store(true, relaxed);
      watches_clock_ = true;
    }
  }

  // For the running thread.

  void yield() noexcept;
  void park(const blocking_point& point, wait_slot::ticket wait, bool cancellable, thread_record* successor) noexcept;

  // A park that only `successor` can end, by its exit. It needs no wait slot.
  void park_for(thread_record& successor, const blocking_point& point) noexcept;

  // The thread's record may be gone. `joiner` is runnable, or null. Gives what thread_main must return.
  transfer exit(thread_state& state, bool tracked, thread_record* joiner) noexcept;

  // The first thing that a new thread does.
  static thread_record& begin_thread(transfer arrived) noexcept;

 private:
  // What is left to do for the context that was just left.
  enum class departure : std::uint8_t { of_loop, yielded, waiting, waiting_for_successor, exited };

  // The C++ runtime's per-thread record of exceptions in flight, __cxa_eh_globals.
  struct exception_state {
    void* caught = nullptr;
    unsigned uncaught = 0;
  };

  struct suspect {
    worker* peer;
    std::uint64_t switches;
  };

  static constexpr std::uint64_t ids_per_batch = 256;

  // How long threads may hand the worker to each other while others queue: about 50 microseconds, and a millisecond.
  // Each break in a fork and join starts another branch of the tree, which costs fresh stacks.
  static constexpr std::uint64_t wake_chain_cycles = 150'000;
  static constexpr std::uint64_t fork_join_cycles = 3'000'000;
  static constexpr std::uint32_t overtakes_per_clock_read = 8;

  void enqueue(thread_record& thread) noexcept {
    if (!queue_.push(thread)) [[unlikely]]
      post(thread);
  }

  void share_backlog() noexcept {
    if (could_get_help() && queue_.backlog() > 1) [[unlikely]]
      call_helper();
  }

  bool could_get_help() const noexcept { return help_at_hand_.load(relaxed); }

  bool may_overtake(std::uint64_t budget_cycles) noexcept {
    if (++overtakes_ % overtakes_per_clock_read != 0) [[likely]]
      return true;
    return is_within(budget_cycles);
  }

  // worker_switch.cpp
  bool is_within(std::uint64_t budget_cycles) noexcept;
  bool needs_upkeep() noexcept;
  thread_record* take_runnable() noexcept;
  thread_record* choose_next(thread_record* successor) noexcept;
  void give_stack(thread_record& thread) noexcept;
  void* enter(thread_record* next) noexcept;
  const sanitizer_fiber& running_fiber() const noexcept;
  void switch_away(thread_record* next, const blocking_point& point) noexcept;
  void leave_for_wait(thread_record* next, const blocking_point& point, std::uint64_t flags) noexcept;
  void commit(void* left_context) noexcept;
  void finish_unparked(thread_record& thread, wait_slot::parking result) noexcept;
  bool run_threads() noexcept;

  // worker_loop.cpp
  void upkeep() noexcept;
  void tidy_stacks(instant now) noexcept;
  void plan_upkeep(instant now) noexcept;
  void drain_inbox() noexcept;
  void expire_timers(timer_heap& heap, instant now) noexcept;
  bool is_time_to_poll(instant now) const noexcept;
  void poll(std::int64_t timeout_ns) noexcept;
  void poll_without_waiting(instant now) noexcept;
  void wait_for_work() noexcept;
  bool spin_for_work(instant& now) noexcept;
  bool rest(instant& now) noexcept;
  void call_helper() noexcept;
  thread_record* shuffle(thread_record& next) noexcept;

  // worker_steal.cpp
  bool look_for_work(instant now) noexcept;
  bool take_over_from_suspects() noexcept;
  void serve_overdue(worker& peer, instant now) noexcept;
  void steal_from(worker& peer, std::uint32_t count) noexcept;
  void take_over_threads(worker& peer) noexcept;
  void patrol(instant now) noexcept;

  // worker_steer.cpp
  void consult_policy(instant now) noexcept;
  resource_reading read_for_policy() const noexcept;
  void release_held(instant now) noexcept;
  void record_holding(const thread_record& thread, trace::resource scarce) noexcept;
  bool find_node(thread_record& thread) noexcept;
  thread_record* steer(thread_record& next, bool is_successor) noexcept;

  // Fixed at construction, and read by all.
  scheduler& scheduler_;
  idle_workers& idle_;
  const std::size_t index_;
  const atomic<bool>& help_at_hand_;
  std::unique_ptr<poller> poller_;
  const bool sanitized_;
  const bool shuffles_;

  // Its own, and touched at each switch.
  alignas(cache_line_bytes) thread_record* running_ = nullptr;
  int* errno_ = nullptr;
  volatile std::int16_t* locks_held_ = nullptr;      // assembly changes it
  volatile trace::thread_id* running_id_ = nullptr;  // and reads this
  exception_state* exceptions_ = nullptr;
  thread_record* leaving_ = nullptr;  // from the start of its switch until the commit
  departure departure_ = departure::of_loop;
  bool cancellable_ = false;
  bool watches_clock_ = false;  // it has timers or I/O, so upkeep goes by time as well as by switches
  wait_slot::ticket ticket_{};
  std::int32_t switches_until_upkeep_ = 1;
  std::uint32_t overtakes_ = 0;  // since it last took the thread at the head of the queue
  std::uint64_t upkeep_cycles_ = 0;
  std::uint64_t cycles_between_upkeeps_ = 0;
  observer observer_;

  // Its own.
  void* loop_context_ = nullptr;
  thread_state* exited_state_ = nullptr;
  thread_record* successor_ = nullptr;  // runs first after this upkeep
  std::uint64_t overtaking_since_cycles_ = 0;
  trace::thread_id next_id_ = 0;
  trace::thread_id last_id_ = 0;
  const context_maker contexts_;
  stack_cache stacks_;
  record_cache records_{!sanitized_};
  sanitizer_fiber loop_fiber_;
  fast_random random_;
  std::int32_t switches_between_upkeeps_ = 1;
  instant last_poll_ = 0;
  std::uint64_t switches_to_catch_up_ = 0;  // with what that poll woke
  instant last_patrol_ = 0;
  instant last_activity_ = 0;  // when it last saw that any worker had run a thread
  std::uint64_t switches_seen_ = 0;
  std::int64_t nap_ = 0;
  bool spinning_pays_ = false;
  std::vector<suspect> suspects_;

  bool steers_ = false;
  bool lacks_memory_ = false;
  std::uint64_t switches_at_recount_ = 0;
  lap_counter laps_;
  trace::per_resource<std::int32_t> joiner_holds_{};  // of the thread that left the successor its place

  // It writes these, and idle workers read them.
  alignas(cache_line_bytes) counters counters_;
  atomic<instant> last_upkeep_{0};
  atomic<bool> uses_io_{false};

  // Shared.
  run_queue queue_;
  alignas(cache_line_bytes) inbox inbox_;
  alignas(cache_line_bytes) timer_heap timers_;
  thread_registry registry_;
};

inline std::int16_t own_locks_held() noexcept {
  std::int16_t* count = nullptr;
  LDB_ADDRESS_OF_THREAD_LOCAL(ldb_locks_held, count);
  return *static_cast<volatile std::int16_t*>(count);
}

// From a thread, a worker's loop or a kernel thread. Sets the event's time, and gives it, or zero. Inlined, it builds
// the event right in the ring.
[[gnu::always_inline]] inline std::uint64_t record_event(const trace::event& happened) noexcept {
  worker* const self = worker::current();
  if (self == nullptr) [[unlikely]]
    return record_off_worker(happened);
  return self->observing().records() ? self->observing().record(happened) : 0;
}

// The record of the calling thread, of either kind. Not for a worker's loop.
inline thread_record& current_thread() noexcept {
  const worker* const self = worker::current();
  return self != nullptr ? *self->running() : kernel_thread_record();
}

}  // namespace ldb::detail
