// What each thread, worker and lock was doing over the recent part of a trace.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <vector>

#include "profiler/analysis/arithmetic.hpp"
#include "profiler/analysis/charge.hpp"

namespace ldb::analysis {

// How long a turn on a worker or a hold of a lock must be to count as a stall. Shorter ones are ordinary.
struct stall_limits {
  std::uint64_t outside_request_ns = 0;
  std::uint64_t inside_request_ns = 0;  // never the smaller of the two
};

// One long turn on a worker, or one long hold of a lock that had waiters.
struct stall {
  activity what = activity::hogging;
  culprit who;
  std::uint16_t worker = trace::no_worker;
  std::uint64_t length_ns = 0;
  bool delayed_a_request = false;  // set by the attribution
};

using stall_list = std::deque<stall>;  // grows without moving any

constexpr bool is_lock_wait(trace::reason why) noexcept {
  return why == trace::reason::lock || why == trace::reason::shared_lock;
}

enum class thread_phase : std::uint8_t {
  unknown,
  running,   // on `worker`
  runnable,  // made so on `worker`, and taken up by `next_worker`
  waiting,   // it parked on `worker`, and `next_worker` woke it
  overdue,   // still parked, but its timer or its I/O was only waiting for a poll
};

// Each lasts until the next one starts.
struct thread_segment {
  std::uint64_t start = 0;
  thread_phase phase = thread_phase::unknown;
  trace::reason why = trace::reason::none;
  bool awaits_input = false;  // a wait for the descriptor that its requests come from
  std::uint16_t worker = trace::no_worker;
  std::uint16_t next_worker = trace::no_worker;
  trace::chain_id site = trace::no_chain;
  std::uint64_t object = 0;
};

struct thread_identity {
  trace::name_id name = trace::no_name;
  trace::chain_id spawn_site = trace::no_chain;
  trace::thread_id parent = trace::no_thread;
  std::uint64_t spawned = 0;
  bool pinned = false;
  bool kernel_thread = false;
};

struct thread_track {
  thread_identity identity;
  std::vector<thread_segment> segments;
};

// A span with something to tell. Unlike segments, spans leave gaps.
struct marked_span {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  stall* cause = nullptr;
  activity unexplained = activity::no_record;  // if there is no cause
};

// Between its spans a worker ran ordinary turns, polled or woke up.
struct worker_track {
  std::vector<marked_span> spans;
  std::vector<marked_span> drains;  // when it worked off the queue that a stall had built
};

// Who stood in the way of a lock's waiters. Each lasts until the next one starts.
struct lock_segment {
  std::uint64_t start = 0;
  // The oldest holder. While the lock is free, the waiter that was woken to take it, if any.
  trace::thread_id thread = trace::no_thread;
  bool held = false;
  trace::chain_id site = trace::no_chain;
  trace::name_id name = trace::no_name;
  stall* cause = nullptr;  // if the hold was long
};

// Only times with waiters are covered.
struct lock_track {
  std::vector<lock_segment> segments;
  std::vector<marked_span> drains;
};

// Calls visit(segment, from, to) for each segment's part of the span, and gap(from, to) for what precedes the first.
template <typename Segment, typename Visit, typename Gap>
void for_each_segment(const std::vector<Segment>& segments, std::uint64_t from, std::uint64_t to, Visit visit,
                      Gap gap) {
  auto next = std::ranges::upper_bound(segments, from, {}, &Segment::start);
  while (from < to) {
    const std::uint64_t until = next == segments.end() ? to : std::min(to, next->start);
    if (from < until && next == segments.begin()) gap(from, until);
    if (from < until && next != segments.begin()) visit(*(next - 1), from, until);
    from = until;
    if (next != segments.end()) ++next;
  }
}

// The same for spans, with gap(from, to) for whatever none of them covers.
template <typename Visit, typename Gap>
void for_each_span(const std::vector<marked_span>& spans, std::uint64_t from, std::uint64_t to, Visit visit, Gap gap) {
  for (auto next = std::ranges::upper_bound(spans, from, {}, &marked_span::end);
       next != spans.end() && next->start < to && from < to; ++next) {
    if (from < next->start) gap(from, next->start);
    const std::uint64_t until = std::min(to, next->end);
    visit(*next, std::max(from, next->start), until);
    from = until;
  }
  if (from < to) gap(from, to);
}

// Drop what ended by `time`.
template <typename Segment>
void trim_segments(std::vector<Segment>& segments, std::uint64_t time) {
  const auto next = std::ranges::upper_bound(segments, time, {}, &Segment::start);
  if (next != segments.begin()) segments.erase(segments.begin(), next - 1);
  if (segments.capacity() > 4 * segments.size() + 4) segments.shrink_to_fit();
}

inline void trim_spans(std::vector<marked_span>& spans, std::uint64_t time) {
  spans.erase(spans.begin(), std::ranges::upper_bound(spans, time, {}, &marked_span::end));
}

}  // namespace ldb::analysis
