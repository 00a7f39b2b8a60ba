// What each thread, worker and lock was doing over the recent part of a trace.
//
// A segment lasts until the next one starts. Spans have ends of their own, and leave gaps.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "profiler/analysis/arithmetic.hpp"
#include "profiler/analysis/tail/charge.hpp"

namespace ldb::analysis {

// How long a turn on a worker or a hold of a lock must be to count as a stall. Shorter ones are ordinary.
struct stall_limits {
  std::uint64_t least_ns = 0;             // outside a request
  std::vector<std::uint64_t> unusual_ns;  // inside one, by its name
  std::uint64_t heavy_ns = 0;             // the same, for the requests of other names that wait behind it

  std::uint64_t inside(trace::name_id request) const noexcept {
    return request < unusual_ns.size() ? unusual_ns[request] : least_ns;
  }
};

constexpr bool is_lock_wait(trace::reason why) noexcept {
  return why == trace::reason::lock || why == trace::reason::shared_lock;
}

// A wait that another thread ends by getting on with its own work.
constexpr bool is_wait_for_thread(trace::reason why) noexcept {
  return why == trace::reason::join || (why >= trace::reason::condition && why <= trace::reason::select);
}

struct marked_span {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  stall cause;
};

enum class thread_phase : std::uint8_t {
  unknown,
  running,   // on `worker`
  runnable,  // made so on `worker`, and taken up by `next_worker`
  waiting,   // it parked on `worker`, and `next_worker` woke it
  held,      // runnable, but the scheduler held it back; `object` is the resource that was scarce
  overdue,   // still parked, but its timer or its I/O was only waiting for a poll
};

struct thread_segment {
  std::uint64_t start = 0;
  thread_phase phase = thread_phase::unknown;
  trace::reason why = trace::reason::none;  // with `site`, where it last blocked
  bool awaits_input = false;                // a wait for the descriptor that its requests come from
  bool timed_out = false;
  std::uint16_t worker = trace::no_worker;
  std::uint16_t next_worker = trace::no_worker;
  trace::chain_id site = trace::no_chain;
  std::uint64_t object = 0;                   // the lock, channel or the like
  trace::thread_id waker = trace::no_thread;  // once it has ended the wait
  std::uint64_t own_since = 0;                // before this, that thread worked for others

  trace::graph_node node() const noexcept { return {site, why}; }
  bool has_waker() const noexcept {
    return phase == thread_phase::waiting && is_wait_for_thread(why) && waker != trace::no_thread;
  }
};

// Where a thread took the oldest and the newest of the locks that it holds, and the request that it works on.
struct thread_context {
  std::uint64_t start = 0;
  trace::chain_id first_hold = trace::no_chain;
  trace::chain_id last_hold = trace::no_chain;
  trace::name_id request = trace::no_name;
};

struct returned_call {
  std::uint64_t generation = 0;
  std::uint64_t end = 0;
  trace::chain_id site = trace::no_chain;
  bool by_worker = false;
};

// A child was already at work, and its parent went on to wait for it. So the parent's own time here did not matter.
struct fork_span {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  trace::thread_id child = trace::no_thread;
  trace::graph_node wait;
};

struct thread_identity {
  trace::name_id name = trace::no_name;
  trace::chain_id spawn_site = trace::no_chain;
  trace::thread_id parent = trace::no_thread;
  std::uint64_t spawned = 0;
  bool pinned = false;
  bool kernel_thread = false;
};

// A step is one item of a thread's work: it ends with a request, or with a wake-up that hands a result on.
struct thread_track {
  trace::thread_id id = trace::no_thread;
  thread_identity identity;
  bool begins_requests = false;
  bool serves_requests = false;  // it begins, resumes or inherits them
  std::vector<thread_segment> segments;
  std::vector<thread_context> contexts;
  std::vector<returned_call> calls;  // in order of their ends
  std::vector<fork_span> forks;
  std::vector<marked_span> long_steps;
  std::vector<marked_span> drains;  // when it worked off the queue that a long step had built
};

// A thread that yields and is back within the limit has only paused in its own work.
inline bool is_pause(const thread_segment& segment, std::uint64_t end, std::uint64_t limit_ns) noexcept {
  return segment.phase == thread_phase::runnable && segment.why == trace::reason::yield &&
         end - segment.start < limit_ns;
}

enum class worker_phase : std::uint8_t { unknown, loop, turn };

struct worker_segment {
  std::uint64_t start = 0;
  trace::thread_id thread = trace::no_thread;
  trace::name_id request = trace::no_name;
  worker_phase phase = worker_phase::unknown;
  bool in_request = false;
};

enum class absence : std::uint8_t { preempted, in_system_call, idle };

// The worker was not on a CPU.
struct off_span {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  absence why = absence::preempted;
};

struct worker_track {
  std::uint16_t number = 0;
  std::vector<worker_segment> segments;
  std::vector<off_span> off;
  std::vector<marked_span> drains;
};

// Who stood in the way of a lock's waiters.
struct lock_segment {
  std::uint64_t start = 0;
  // The oldest holder. While the lock is free, the waiter that was woken to take it, if any.
  trace::thread_id thread = trace::no_thread;
  std::uint64_t held_since = never;
  std::uint64_t long_until = 0;  // if the hold proved a stall
  trace::name_id name = trace::no_name;

  bool is_held() const noexcept { return held_since != never; }
};

// Only times with waiters are covered. A semaphore, a channel or the like has a track too, with drains alone.
struct lock_track {
  std::vector<lock_segment> segments;
  std::vector<marked_span> drains;
};

// Null before the first.
template <typename Segment>
const Segment* segment_at(const std::vector<Segment>& segments, std::uint64_t time) {
  const auto next = std::ranges::upper_bound(segments, time, {}, &Segment::start);
  return next == segments.begin() ? nullptr : &next[-1];
}

// `never` for the last.
template <typename Segment>
std::uint64_t end_of(const std::vector<Segment>& segments, const Segment& segment) {
  return &segment == &segments.back() ? never : (&segment + 1)->start;
}

// Calls visit(segment, from, to) for each segment's part of the span, and gap(from, to) for what precedes the first.
template <typename Segment, typename Visit, typename Gap>
void for_each_segment(const std::vector<Segment>& segments, std::uint64_t from, std::uint64_t to, Visit visit,
                      Gap gap) {
  auto next = std::ranges::upper_bound(segments, from, {}, &Segment::start);
  while (from < to) {
    const std::uint64_t until = next == segments.end() ? to : std::min(to, next->start);
    if (from < until && next == segments.begin()) gap(from, until);
    if (from < until && next != segments.begin()) visit(next[-1], from, until);
    from = until;
    if (next != segments.end()) ++next;
  }
}

// Calls visit(span, from, to) for each part of the time, with the span that covers it or with null.
template <typename Span, typename Visit>
void for_each_span(const std::vector<Span>& spans, std::uint64_t from, std::uint64_t to, Visit visit) {
  for (auto next = std::ranges::upper_bound(spans, from, {}, &Span::end); from < to;) {
    const bool is_inside = next != spans.end() && next->start <= from;
    const std::uint64_t until = next == spans.end() ? to : std::min(to, is_inside ? next->end : next->start);
    if (from < until) visit(is_inside ? &*next : nullptr, from, until);
    from = until;
    if (is_inside) ++next;
  }
}

template <typename Span>
bool any_span_in(const std::vector<Span>& spans, std::uint64_t from, std::uint64_t to) {
  const auto next = std::ranges::upper_bound(spans, from, {}, &Span::end);
  return next != spans.end() && next->start < to;
}

// These drop what ended by `time`, once that is worth moving the rest for, and give back the memory of a burst.
template <typename Item>
void drop_until(std::vector<Item>& items, typename std::vector<Item>::iterator kept) {
  constexpr std::size_t spare_items = 16;
  const std::size_t before = items.size();
  if (kept - items.begin() < items.end() - kept) return;
  items.erase(items.begin(), kept);
  if (items.capacity() > 4 * before + spare_items) items.shrink_to_fit();
}

template <typename Segment>
void trim_segments(std::vector<Segment>& segments, std::uint64_t time) {
  const auto next = std::ranges::upper_bound(segments, time, {}, &Segment::start);
  drop_until(segments, next == segments.begin() ? next : next - 1);
}

template <typename Span>
void trim_spans(std::vector<Span>& spans, std::uint64_t time) {
  drop_until(spans, std::ranges::upper_bound(spans, time, {}, &Span::end));
}

}  // namespace ldb::analysis
