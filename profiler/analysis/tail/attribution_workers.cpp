// What occupied the worker that a thread needed.
#include <algorithm>

#include "profiler/analysis/tail/attribution.hpp"

namespace ldb::analysis {

// The worker that took the thread up is the one that it waited for. The one that it was left with could have too.
void attribution::want_worker(const claim& current, const thread_track& thread, const thread_segment& segment,
                              demand span) {
  const std::uint16_t first = segment.next_worker != trace::no_worker ? segment.next_worker : segment.worker;
  if (first == trace::no_worker) {
    // Only the kernel stands between a woken kernel thread and its work.
    if (thread.identity.kernel_thread && segment.phase != thread_phase::waiting)
      return pay(current, {activity::woken_late}, span);
    return pay_unexplained(current, span);
  }
  claim next = current.onto(thread.identity.pinned ? target::pinned_worker : target::worker, first);
  if (segment.worker != first) next.other_worker = segment.worker;
  pass_on(next, span);
}

void attribution::follow_worker(const claim& current, demand span) {
  const worker_track* const worker = history_.worker(static_cast<std::uint16_t>(current.id));
  if (worker == nullptr) return pay_unexplained(current, span);
  for_each_segment(
      worker->segments, span.from, span.to,
      [&](const worker_segment& segment, std::uint64_t from, std::uint64_t to) {
        follow_with_other(current, *worker, segment, span.within(from, to));
      },
      [&](std::uint64_t from, std::uint64_t to) { pay_unexplained(current, span.within(from, to)); });
}

// Of the two workers, a stalled one is at fault before a busy one, and a busy one before an idle one.
void attribution::follow_with_other(const claim& current, const worker_track& first, const worker_segment& segment,
                                    demand span) {
  const auto follow_first = [&](std::uint64_t from, std::uint64_t to) {
    if (segment.phase == worker_phase::turn) return follow_turn(current, first, segment, span.within(from, to));
    if (segment.phase == worker_phase::loop) return follow_loop(current, first, segment, span.within(from, to));
    pay_unexplained(current, span.within(from, to));
  };
  const worker_track* const other = history_.worker(current.other_worker);
  if (other == nullptr || is_stall(current, first, segment)) return follow_first(span.from, span.to);
  for_each_segment(
      other->segments, span.from, span.to,
      [&](const worker_segment& others, std::uint64_t from, std::uint64_t to) {
        const bool is_busier = others.phase == worker_phase::turn && segment.phase == worker_phase::loop;
        if (!is_busier && !is_stall(current, *other, others)) return follow_first(from, to);
        follow_turn(current, *other, others, span.within(from, to));
      },
      follow_first);
}

bool attribution::is_stall(const claim& current, const worker_track& worker, const worker_segment& turn) const {
  if (turn.phase != worker_phase::turn) return false;
  const stall_limits& limits = history_.limits();
  const std::uint64_t length_ns = std::min(end_of(worker.segments, turn), history_.now()) - turn.start;
  if (length_ns < limits.least_ns) return false;
  return !turn.in_request || length_ns >= limits.inside(turn.request) ||
         (turn.request != current.result->request && length_ns >= limits.heavy_ns);
}

void attribution::follow_turn(const claim& current, const worker_track& worker, const worker_segment& turn,
                              demand span) {
  claim next = current;
  if (is_stall(current, worker, turn)) {
    const std::uint64_t end = std::min(end_of(worker.segments, turn), history_.now());
    if (current.result->is_slow)
      study(current, {activity::hogging, worker.number, trace::no_name, turn.thread, turn.start, end});
    next.drain = nullptr;
    return pay_occupant(next, activity::hogging, worker, turn, span);
  }
  // A thread that serves no requests would have run anyway, so it is no part of a backlog.
  const thread_track* const thread = turn.in_request ? nullptr : history_.thread(turn.thread);
  if (thread != nullptr && !thread->serves_requests) {
    next.drain = nullptr;
    return pay_occupant(next, activity::crowding, worker, turn, span);
  }
  for_each_span(worker.drains, span.from, span.to, [&](const marked_span* drain, std::uint64_t from, std::uint64_t to) {
    next.drain = drain != nullptr ? &drain->cause : current.drain;
    pay_unless_preempted(next, {.what = activity::behind_turns, .who = {.request = turn.request}}, worker,
                         span.within(from, to));
  });
}

void attribution::pay_occupant(const claim& current, activity what, const worker_track& worker,
                               const worker_segment& turn, demand span) {
  const thread_track* const thread = history_.thread(turn.thread);
  if (thread == nullptr) return pay_unexplained(current, span);
  claim next = current;
  next.way.link = {};
  next.way.lock = trace::no_name;
  for_each_segment(
      thread->segments, span.from, span.to,
      [&](const thread_segment& segment, std::uint64_t from, std::uint64_t to) {
        if (segment.phase != thread_phase::running) return pay_unexplained(current, span.within(from, to));
        pay_for_code(next, {.what = what, .worker = worker.number}, *thread, segment, span.within(from, to));
      },
      [&](std::uint64_t from, std::uint64_t to) { pay_unexplained(current, span.within(from, to)); });
}

void attribution::pay_unless_preempted(const claim& current, const charge& on, const worker_track& worker,
                                       demand span) {
  for_each_span(worker.off, span.from, span.to, [&](const off_span* off, std::uint64_t from, std::uint64_t to) {
    if (off != nullptr && off->why == absence::preempted)
      return pay(current, {activity::descheduled}, span.within(from, to));
    pay_ordinary(current, on, span.within(from, to));
  });
}

// The last moments of a stay are the ordinary cost of polling and waking up. Whoever waited through more than that was
// kept by the kernel, or by something that the trace does not show.
void attribution::follow_loop(const claim& current, const worker_track& worker, const worker_segment& stay,
                              demand span) {
  const std::uint64_t end = std::min(end_of(worker.segments, stay), history_.now());
  const std::uint64_t ordinary_from = std::clamp(end - std::min(end, history_.limits().least_ns), span.from, span.to);
  for_each_span(worker.off, span.from, ordinary_from, [&](const off_span* off, std::uint64_t from, std::uint64_t to) {
    if (off != nullptr && off->why == absence::preempted)
      return pay(current, {activity::descheduled}, span.within(from, to));
    follow_absence(current, off != nullptr ? activity::woken_late : activity::worker_absent, span.within(from, to));
  });
  for_each_span(worker.drains, ordinary_from, span.to,
                [&](const marked_span* drain, std::uint64_t from, std::uint64_t to) {
                  claim next = current;
                  if (drain != nullptr) next.drain = &drain->cause;
                  pay_unless_preempted(next, {activity::behind_polls}, worker, span.within(from, to));
                });
}

// A socket or a timer may belong to any worker. If one is stalled, an idle one finds that work only when it next looks.
void attribution::follow_absence(const claim& current, activity what, demand span) {
  while (span.from < span.to) {
    demand part = span;
    const worker_track* stalled = nullptr;
    const worker_segment* turn = nullptr;
    for (const worker_track* const worker : history_.workers()) {
      const worker_segment* const then = segment_at(worker->segments, span.from);
      if (current.on == target::pinned_worker || then == nullptr) continue;
      part.to = std::min(part.to, end_of(worker->segments, *then));
      if (!is_stall(current, *worker, *then)) continue;
      stalled = worker;
      turn = then;
    }
    if (stalled != nullptr) {
      follow_turn(current, *stalled, *turn, part);
    } else {
      pay(current, {what}, part);
    }
    span.from = part.to;
  }
}

}  // namespace ldb::analysis
