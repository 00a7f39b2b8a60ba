// What one worker tells the blocking graph and the trace. A switch pays one branch for it.
//
// Under LDB_GRAPH or LDB_PROFILE it sees every blocking point. Otherwise it samples: it takes the call chain at one
// point, marks the thread as tracked, and takes it again at that thread's next point, which gives one edge. It
// also sees every point while the policy steers, and tells the policy of each edge.
#pragma once

#include <cstdint>

#include "base/clock.hpp"
#include "base/random.hpp"
#include "profiler/recorder/event_ring.hpp"
#include "profiler/recorder/probe.hpp"
#include "sched/blocking_graph.hpp"
#include "sched/gauge.hpp"
#include "sched/policy/policy.hpp"
#include "sched/thread.hpp"
#include "stacks/stack_pool.hpp"

namespace ldb::detail {

class recorder;

// Why a thread leaves its worker, and what it waits for.
struct blocking_point {
  trace::reason why;
  std::uint64_t object = 0;
  const char* name = nullptr;
};

struct observation {
  bool exact = false;
  tick_clock clock;
};

class observer {
 public:
  observer(observation settings, event_ring* ring, policy& steering, std::uint64_t seed);

  // On the worker's kernel thread, before its first switch and after its last. It zeroes `alarm` when the
  // worker's threads have acquired enough to be worth a look.
  void attach(const stack_cache& stacks, const gauge& resources, std::int32_t* alarm) noexcept;
  void detach() noexcept;

  bool records() const noexcept { return ring_ != nullptr; }
  std::uint16_t number() const noexcept { return records() ? ring_->worker() : trace::no_worker; }  // in the trace

  std::uint64_t now() const noexcept { return settings_.clock.after(); }

  void watch_closely(bool is_wanted, const resource_reading& seen) noexcept;

  // For the running thread: what another kernel thread allocated for it, and the descriptors that it opens and closes.
  void count_memory(std::int64_t bytes) noexcept { before_turn_.memory -= bytes; }
  void count_descriptors(std::int64_t change) noexcept {
    own_descriptors_ += change;
    if (change > 0) *alarm_ = 0;
  }

  // accept() asks the policy itself, so what it takes is no reason to hold its thread.
  void note_accepted() noexcept { ++accepted_in_turn_; }

  // Counts a blocking point or a spawn. True if it is to be a sample.
  bool count_point() noexcept { return --points_until_sample_ <= 0; }

  // `from` is null for the worker's loop, and so is `to`. Gives whether `from` is tracked from here on.
  bool on_switch(thread_state* from, bool from_is_tracked, thread_record* to, const blocking_point& point) noexcept;

  // The weight of the sample that count_point() asked for.
  std::uint32_t take_sample() noexcept;

  // Sets the event's time.
  void record(trace::event happened) noexcept {
    happened.time = settings_.clock.after();
    ring_->push(happened);
  }

  void before_rest() noexcept {
    if (records() && ring_->is_losing()) ring_->try_to_end_gap(settings_.clock.after());
  }

 private:
  void look_at_kernel(std::uint64_t now) noexcept;
  trace::amounts own_changes() const noexcept { return {heap_ != nullptr ? heap_->net() : 0, own_descriptors_}; }
  void end_edge(thread_state& from, trace::graph_node reached, std::uint64_t now) noexcept;

  std::int32_t points_until_sample_ = 1;
  event_ring* const ring_;
  probe* probe_ = nullptr;
  const observation settings_;
  std::uint32_t sample_period_ = 1;
  std::uint64_t samples_ = 0;
  fast_random random_;

  policy& steering_;
  own_heap* heap_ = nullptr;
  std::int32_t* alarm_ = nullptr;
  std::int64_t own_descriptors_ = 0;
  std::int64_t accepted_in_turn_ = 0;
  trace::amounts before_turn_{};  // its own changes until the running thread's turn, if that thread is tracked
  bool is_close_ = false;
  bool recounts_descriptors_ = false;  // after each turn, to learn which nodes open them without ldb
  blocking_graph::shard edges_{blocking_graph::of_process()};
};

// The calling thread's call chain.
trace::chain_id current_chain(thread_state& caller) noexcept;

// From now on kernel threads record their events there. It must never be destroyed.
void record_kernel_threads_to(recorder& destination) noexcept;

// Null unless the process records.
recorder* active_recorder() noexcept;

// Whether record_event() would keep an event from the calling worker or kernel thread.
bool caller_records() noexcept;

// Makes sure that the trace knows the calling kernel thread, which it must before anyone records waking it. False if
// the process does not record.
bool introduce_kernel_thread() noexcept;

// From a thread, a worker's loop or a kernel thread. Sets the event's time.
void record_event(const trace::event& happened) noexcept;

}  // namespace ldb::detail
