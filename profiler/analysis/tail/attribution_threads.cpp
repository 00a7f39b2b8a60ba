// Threads, and the waits by which they depend on locks and on each other.
#include <algorithm>
#include <utility>

#include "profiler/analysis/tail/attribution.hpp"

namespace ldb::analysis {

void attribution::follow_thread(const claim& current, demand span) {
  const thread_track* const thread = history_.thread(current.id);
  if (thread == nullptr) return pay_unexplained(current, span);
  if (current.on == target::holder || current.on == target::heir) return follow_segments(current, *thread, false, span);
  if (current.on != target::handler && current.on != target::child) return follow_steps(current, *thread, span);

  for_each_span(thread->forks, span.from, span.to, [&](const fork_span* fork, std::uint64_t from, std::uint64_t to) {
    if (fork == nullptr) return follow_steps(current, *thread, span.within(from, to));
    claim next = current.onto(target::child, fork->child);
    next.way = {current.way.request_was, current.way.victim, fork->wait};
    if (current.on == target::handler) next.way = {stance::forked, fork->wait, fork->wait};
    pass_on(next, span.within(from, to));
  });
}

// Work for others is a long step's backlog while that drains. A long step itself is never that.
void attribution::follow_steps(const claim& current, const thread_track& thread, demand span) {
  for_each_span(
      thread.long_steps, span.from, span.to, [&](const marked_span* step, std::uint64_t start, std::uint64_t end) {
        claim next = current;
        if (step != nullptr) {
          if (current.result->is_slow) study(current, step->cause);
          next.drain = nullptr;
        }
        if (step != nullptr || (current.on != target::reader && current.on != target::server))
          return follow_segments(next, thread, step != nullptr, span.within(start, end));
        for_each_span(thread.drains, start, end, [&](const marked_span* drain, std::uint64_t from, std::uint64_t to) {
          next.drain = drain != nullptr ? &drain->cause : current.drain;
          follow_segments(next, thread, false, span.within(from, to));
        });
      });
}

void attribution::follow_segments(const claim& current, const thread_track& thread, bool is_long_step, demand span) {
  for_each_segment(
      thread.segments, span.from, span.to,
      [&](const thread_segment& segment, std::uint64_t from, std::uint64_t to) {
        follow_segment(current, thread, segment, is_long_step, span.within(from, to));
      },
      [&](std::uint64_t from, std::uint64_t to) {
        // Until a thread exists, what is wanted of it waits for the one that will spawn it. But any thread might have
        // given a permit or a signal.
        const trace::reason why = current.way.link.why;
        const bool has_parent = thread.identity.parent != trace::no_thread;
        if (to > thread.identity.spawned || (!has_parent && current.on != target::server))
          return pay_unexplained(current, span.within(from, to));
        if (!has_parent || why == trace::reason::semaphore || why == trace::reason::condition)
          return pay_at_link(current, span.within(from, to));
        pass_on(current.onto(current.on, thread.identity.parent), span.within(from, to));
      });
}

void attribution::follow_segment(claim current, const thread_track& thread, const thread_segment& segment,
                                 bool is_long_step, demand span) {
  if (segment.phase == thread_phase::unknown) return pay_for_unknown(current, thread, span);
  // A holder answers for its yields. A request's own thread does so only if next to nothing else ran meanwhile.
  constexpr std::uint64_t empty_yield_ns = 10'000;
  const bool is_own = current.on == target::handler || current.on == target::child;
  const bool runs =
      segment.phase == thread_phase::running ||
      is_pause(segment, end_of(thread.segments, segment), is_own ? empty_yield_ns : history_.limits().least_ns);
  const bool waits = segment.phase == thread_phase::waiting;
  if (current.on == target::handler)
    current.way.request_was = runs ? stance::running : waits ? stance::parked : stance::runnable;
  if ((current.on == target::handler || current.on == target::reader) && !runs) current.way.victim = segment.node();

  if (segment.phase == thread_phase::held || (waits && segment.why == trace::reason::held_back)) {
    const bool is_for_memory = segment.object == static_cast<std::uint64_t>(trace::resource::memory);
    return pay(current, {is_for_memory ? activity::held_for_memory : activity::held_for_descriptors}, span);
  }

  // A reader's bytes were in the socket, so all that its wait lacked was a poll.
  if ((!runs && !waits) || (waits && current.on == target::reader && segment.awaits_input))
    return want_worker(current, thread, segment, span);
  if (waits && is_lock_wait(segment.why)) {
    claim next = current.onto(target::lock, segment.object);
    next.way.link = segment.node();
    return pass_on(next, span);
  }
  if (segment.has_waker()) return follow_wait(current, thread, segment, span);

  const bool is_awaited = current.on == target::helper || current.on == target::server;
  if (is_awaited && segment.awaits_input && thread.begins_requests) return pay_at_link(current, span);

  activity what = activity::own;
  if (current.on == target::holder) what = activity::holding;
  if (current.on == target::heir) what = activity::behind_holds;
  if (is_awaited || current.on == target::child) what = activity::helping;
  if (runs && !is_long_step && current.on == target::server) what = activity::serving_others;
  if (runs && !is_long_step && current.on == target::reader) what = activity::behind_requests;
  pay_for_code(current, {.what = what, .in_long_step = is_long_step}, thread, segment, span);
}

// What a holder did before the recording is not known, but it is known that it held the lock, and where it took it.
void attribution::pay_for_unknown(const claim& current, const thread_track& thread, demand span) {
  if (current.on != target::holder || known_.unknown != activity::before_recording)
    return pay_unexplained(current, span);
  for_each_segment(
      thread.contexts, span.from, span.to,
      [&](const thread_context& context, std::uint64_t from, std::uint64_t to) {
        if (context.last_hold == trace::no_chain) return pay_unexplained(current, span.within(from, to));
        const culprit who{.place = known_.places.of_chain(context.last_hold),
                          .hold_site = context.first_hold,
                          .thread_name = thread.identity.name,
                          .spawn_site = thread.identity.spawn_site,
                          .request = context.request};
        pay(current, {.what = activity::holding, .who = who}, span.within(from, to), thread.id);
      },
      [&](std::uint64_t from, std::uint64_t to) { pay_unexplained(current, span.within(from, to)); });
}

void attribution::pay_for_code(const claim& current, charge on, const thread_track& thread,
                               const thread_segment& segment, demand span) {
  if (current.drain != nullptr || !has_culprit(on.what)) {
    const worker_track* const worker =
        segment.phase == thread_phase::running ? history_.worker(segment.worker) : nullptr;
    return worker != nullptr ? pay_unless_preempted(current, on, *worker, span) : pay_ordinary(current, on, span);
  }
  for (const code_piece& piece : known_.code.read(thread, segment, span.from, span.to)) {
    on.who = piece.who;
    pay(current, piece.is_descheduled ? charge{activity::descheduled} : on, span.within(piece.start, piece.end),
        piece.is_descheduled ? trace::no_thread : thread.id);
  }
}

// The thread that ended the wait was not yet at the work that would, so no one is known to have caused it.
void attribution::pay_at_link(const claim& current, demand span) {
  const trace::graph_node link = current.way.link;
  if (link.why == trace::reason::none) return pay(current, {activity::handed_on}, span);
  pay(current, {.what = activity::own, .who = {.place = known_.places.of_chain(link.site), .waited_in = link.why}},
      span);
}

void attribution::follow_wait(const claim& current, const thread_track& thread, const thread_segment& wait,
                              demand span) {
  dependency next = dependency_of(current, thread, wait);
  const lock_track* const line = history_.lock(wait.object);
  if (line == nullptr) return depend(next, span);
  for_each_span(line->drains, span.from, span.to, [&](const marked_span* drain, std::uint64_t from, std::uint64_t to) {
    next.waker.drain = drain != nullptr ? &drain->cause : current.drain;
    depend(next, span.within(from, to));
  });
}

attribution::dependency attribution::dependency_of(const claim& current, const thread_track& thread,
                                                   const thread_segment& wait) const {
  const thread_track* const waker = history_.thread(wait.waker);
  const bool is_child = waker != nullptr && waker->identity.parent == thread.id && wait.own_since == 0 &&
                        (current.on == target::handler || current.on == target::child);
  claim next = current.onto(is_child ? target::child : target::helper, wait.waker);
  next.way.link = wait.node();
  next.way.lock = trace::no_name;
  return {end_of(thread.segments, wait), wait.own_since, wait.object, next};
}

// Null unless the waker was itself waiting for a thread at that time, with nothing else to say about it.
const thread_segment* attribution::wait_of_waker(const dependency& next, std::uint64_t time) const {
  const thread_track* const waker = history_.thread(next.waker.id);
  const thread_segment* const wait = waker != nullptr ? segment_at(waker->segments, time) : nullptr;
  if (wait == nullptr || !wait->has_waker()) return nullptr;
  const std::uint64_t end = end_of(waker->segments, *wait);
  const lock_track* const line = wait->object != next.object ? history_.lock(wait->object) : nullptr;
  const bool is_plain = end <= next.ended && (line == nullptr || !any_span_in(line->drains, time, end)) &&
                        !any_span_in(waker->drains, time, end) &&
                        (next.waker.on != target::child || !any_span_in(waker->forks, time, end));
  return is_plain ? wait : nullptr;
}

void attribution::depend(const dependency& next, demand span) {
  if (wait_of_waker(next, span.from) == nullptr) return pass_to_waker(next, span);
  dependencies_[next].sum.add(span);
}

void attribution::pass_to_waker(const dependency& next, demand span) {
  const std::uint64_t own_since = std::clamp(next.own_since, span.from, span.to);
  pass_on(next.waker.onto(target::server, next.waker.id), span.within(span.from, own_since));
  pass_on(next.waker, span.within(own_since, span.to));
}

void attribution::follow_dependencies() {
  while (!dependencies_.empty()) {
    auto latest = dependencies_.extract(dependencies_.begin());
    const dependency& current = latest.key();
    auto& [sum, links_at_once] = latest.mapped();
    const thread_segment* const wait =
        links_at_once <= history_.thread_count() ? wait_of_waker(current, sum.earliest()) : nullptr;
    const auto pass = [&](demand span) { pass_to_waker(current, span); };
    if (wait == nullptr) {
      sum.take_after(0, pass);
      continue;
    }
    const dependency next = dependency_of(current.waker, *history_.thread(current.waker.id), *wait);
    sum.take_after(next.ended, pass);
    chained_demand& onward = dependencies_[next];
    onward.sum.add(std::move(sum));
    if (next.ended == current.ended) onward.links_at_once = std::max(onward.links_at_once, links_at_once + 1);
  }
}

void attribution::follow_lock(const claim& current, demand span) {
  const lock_track* const lock = history_.lock(current.id);
  if (lock == nullptr) return pay_unexplained(current, span);

  const auto follow_obstacle = [&](claim next, const lock_segment& segment, demand part) {
    next.way.lock = segment.name;
    if (segment.thread == trace::no_thread) {
      // For a moment around each hand-over, a lock has neither a holder nor a woken waiter. If that lasts, it has a
      // holder that the trace does not show.
      const bool lasts = end_of(lock->segments, segment) - segment.start >= history_.limits().least_ns;
      return lasts ? pay_unexplained(current, part) : pay_ordinary(next, {activity::behind_holds}, part);
    }
    if (segment.long_until != 0) {
      next.drain = nullptr;
      if (next.result->is_slow)
        study(next, {activity::holding, trace::no_worker, segment.name, segment.thread, segment.held_since,
                     segment.long_until});
    }
    follow_thread(next.onto(segment.is_held() ? target::holder : target::heir, segment.thread), part);
  };
  for_each_span(lock->drains, span.from, span.to,
                [&](const marked_span* drain, std::uint64_t start, std::uint64_t end) {
                  claim next = current;
                  if (drain != nullptr) next.drain = &drain->cause;
                  for_each_segment(
                      lock->segments, start, end,
                      [&](const lock_segment& segment, std::uint64_t from, std::uint64_t to) {
                        follow_obstacle(next, segment, span.within(from, to));
                      },
                      [&](std::uint64_t from, std::uint64_t to) { pay_unexplained(current, span.within(from, to)); });
                });
}

}  // namespace ldb::analysis
