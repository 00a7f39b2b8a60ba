// What one worker tells the blocking graph and the trace. A switch pays one branch for it.
//
// The trace gets every switch while the process records, which may begin and end at any time.
//
// Under LDB_GRAPH the graph gets every blocking point. Otherwise it samples: it takes the call chain
// at one point, marks the thread as tracked, and takes it again at that thread's next point, which gives one edge. It
// also sees every point while the policy steers, and tells the policy of each edge.
#pragma once

#include <cstdint>
#include <ldb/detail/recording.hpp>
#include <mutex>
#include <optional>

#include "base/clock.hpp"
#include "base/random.hpp"
#include "profiler/recorder/event_ring.hpp"
#include "profiler/recorder/id_cache.hpp"
#include "profiler/recorder/probe.hpp"
#include "sched/blocking_graph.hpp"
#include "sched/gauge.hpp"
#include "sched/policy/policy.hpp"
#include "sched/thread.hpp"
#include "stacks/stack_pool.hpp"

namespace ldb::detail {

class recorder;

// When something began, as far as that is known without reading a clock for it: a cycle count, with flags in its lowest
// bits.
enum stamp_flags : std::uint64_t {
  may_be_later = 1,  // the worker has switched since, without reading the clock
  has_no_slot = 2,   // a join that lets its child run in its place
  all_stamp_flags = 3,
};

inline std::uint64_t stamp_of(std::uint64_t cycles) noexcept { return cycles & ~std::uint64_t{all_stamp_flags}; }

// Why a thread leaves its worker, and what it waits for.
struct blocking_point {
  trace::reason why;
  std::uint64_t object = 0;
  const char* name = nullptr;
  mutable std::uint64_t since = 0;  // a stamp, which the worker sets
};

struct observation {
  bool exact = false;
  tick_clock clock;
  bool samples = true;       // the stacks of workers may be taken
  bool takes_signal = true;  // even where the program has blocked the signal for that
};

class observer {
 public:
  observer(observation settings, policy& steering, std::uint64_t seed);

  // On the worker's kernel thread, before its first switch and after its last. It zeroes `alarm` when the
  // worker's threads have acquired enough to be worth a look.
  void attach(const stack_cache& stacks, const gauge& resources, std::int32_t* alarm) noexcept;
  void detach() noexcept;

  // For any kernel thread.

  // Once, before the process records or the worker has a thread.
  void equip(recorder& destination, event_ring& ring) noexcept;
  event_ring* ring() const noexcept { return ring_.load(acquire); }
  probe* own_probe() const noexcept { return probe_.load(acquire); }

  // Empty before attach() and after detach().
  struct outside_view {
    observed_thread thread;
    stack_finder stacks;
  };
  std::optional<outside_view> view() const noexcept;

  bool records() const noexcept { return recording.load(acquire) && ring() != nullptr; }
  std::uint16_t number() const noexcept {
    return ring() != nullptr ? ring()->worker() : trace::no_worker;
  }  // in the trace

  // Of the worker's latest switch.
  std::uint64_t stamp() const noexcept { return stamp_.load(relaxed); }

  // For its own.

  void set_stamp(std::uint64_t latest) noexcept { stamp_.store(latest, relaxed); }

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

  // Sets the event's time, and gives it.
  [[gnu::always_inline]] std::uint64_t record(trace::event happened) noexcept {
    happened.time = follows_others(happened.kind) ? trace_clock_.after() : trace_clock_.before();
    ring()->push(happened);
    return happened.time;
  }

  id_cache& ids() noexcept { return ids_; }

  void before_rest() noexcept {
    if (records() && ring()->is_losing()) ring()->try_to_end_gap(trace_clock_.after());
  }

 private:
  // Whether it may be the effect of another worker's event. If not, the clock needs no fence.
  static constexpr bool follows_others(trace::event_kind kind) noexcept {
    using enum trace::event_kind;
    return kind != request_begin && kind != request_suspend && kind != lock_release && kind != spawn;
  }

  void open_probe() noexcept;
  void begin_turn(probe& own, thread_state* from, const thread_record* to, std::uint64_t now) noexcept;
  void look_at_kernel(probe& own, std::uint64_t now) noexcept;
  trace::amounts own_changes() const noexcept { return {heap_ != nullptr ? heap_->net() : 0, own_descriptors_}; }
  void end_edge(thread_state& from, trace::graph_node reached, std::uint64_t now) noexcept;

  std::int32_t points_until_sample_ = 1;
  atomic<std::uint64_t> stamp_{0};
  atomic<event_ring*> ring_{nullptr};
  atomic<probe*> probe_{nullptr};
  tick_clock trace_clock_;  // fixed once there is a ring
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

  id_cache ids_;

  mutable std::mutex outside_mutex_;  // guards this, and the opening and closing of the probe
  std::optional<outside_view> view_;
};

// The calling thread's call chain.
trace::chain_id current_chain(thread_state& caller) noexcept;

// trace::no_name for null.
trace::name_id id_of_name(const char* text) noexcept;

// Before the process first records. It must never be destroyed.
void install_recorder(recorder& destination) noexcept;

// Null until then.
recorder* active_recorder() noexcept;

// Whether record_event() would keep an event from the calling worker or kernel thread.
bool caller_records() noexcept;

// Makes sure that the trace knows the calling kernel thread, which it must before anyone records waking it. False if
// the process does not record.
bool introduce_kernel_thread() noexcept;

// For record_event().
std::uint64_t record_off_worker(trace::event happened) noexcept;

}  // namespace ldb::detail
