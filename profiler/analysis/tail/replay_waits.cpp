// How waits end: who ended them, and when they could have ended.
#include <algorithm>
#include <utility>

#include "profiler/analysis/tail/replay.hpp"

namespace ldb::analysis {

[[gnu::flatten, gnu::noinline]] void replay::wake(const trace::event& happened) {
  thread_state& thread = thread_of(happened.thread);
  const auto how = static_cast<trace::outcome>(happened.detail);
  if (thread.phase() == thread_phase::running) {
    thread.woken_early = !std::exchange(thread.wake_overdue, false);
    thread.early_outcome = how;
    thread.early_waker = happened.worker;
    return;
  }
  if (thread.phase() == thread_phase::waiting) {
    thread_segment& wait = thread.track.segments.back();
    wait.next_worker = happened.worker;
    wait.timed_out = how == trace::outcome::timed_out;
    if (happened.other != trace::no_thread) {
      if (how == trace::outcome::woken || how == trace::outcome::closed) note_waker(thread, happened);
    } else if (const std::uint64_t ready = ready_time(wait, happened); ready < now_) {
      thread_segment overdue = wait;
      overdue.start = ready;
      overdue.phase = thread_phase::overdue;
      if (is_lock_wait(wait.why) || is_wait_for_thread(wait.why)) thread.held_up_ns += ready - wait.start;
      thread.track.segments.push_back(overdue);
    }
  }
  if (thread.phase() != thread_phase::runnable) end_wait(thread, how, happened.worker);
}

[[gnu::noinline]] void replay::hold_back(const trace::event& happened) {
  thread_state& thread = thread_of(happened.thread);
  if (happened.detail == 0) {
    if (thread.phase() == thread_phase::held) make_runnable(thread, happened.worker);
  } else if (thread.phase() == thread_phase::runnable || thread.phase() == thread_phase::unknown) {
    if (thread.phase() == thread_phase::runnable) thread.track.segments.back().next_worker = happened.worker;
    enter_phase(thread, thread_phase::held, happened.worker).object = happened.detail;
  }
}

void replay::end_wait(thread_state& thread, trace::outcome how, std::uint16_t worker) {
  make_runnable(thread, worker);
  if (thread.queued_for != nullptr && how == trace::outcome::woken) become_heir(thread);
}

void replay::note_waker(thread_state& thread, const trace::event& wake) {
  thread_segment& wait = thread.track.segments.back();
  if (wait.why == trace::reason::blocking_call) wait.waker = wake.other;
  if (!is_wait_for_thread(wait.why) || wake.other == thread.id) return;
  wait.waker = wake.other;
  if (thread.in_line_for != nullptr) move_line(*thread.in_line_for, wake.other);
  thread_state* const waker = threads_.find(wake.other);
  if (waker == nullptr) return;

  if (waker->open_requests > 0 && waker->track.identity.parent != thread.id) {
    wait.own_since = now_;  // it has a request of its own to serve
  } else if (waker->in_request()) {
    if (waker->track.identity.parent == thread.id) note_fork(thread, *waker);
  } else if (waker->step_start != never) {
    // One piece of work may be for many, whom it then wakes one after another.

    waker->clients.note_wait(thread.in_request() ? now_ - wait.start : 0);
    if (now_ - waker->step_start > longest_wake_ns) {
      waker->batch_start = waker->step_start;
      end_step(*waker, waker->usual_step_ns);
    }
    wait.own_since = waker->batch_start;
  }
}

void replay::join_line(thread_state& thread, std::uint64_t object) {
  lock_state& line = lock_of(object);
  if (line.in_line++ == 0) line.line_moved = now_;
  thread.in_line_for = &line;
  thread.queued_since = now_;
}

// A line that stood still for unusually long was stalled by the thread that has now moved it.
void replay::move_line(lock_state& line, trace::thread_id waker) {
  const std::uint64_t since = std::exchange(line.line_moved, now_);
  if (now_ - since <= longest_wake_ns) return;
  if (line.in_line > 1 && now_ - since >= 4 * line.usual_gap_ns + limits_.least_ns)
    line.waiters.begin({.what = activity::own, .thread = waker, .start = since, .end = now_}, now_);
  if (line.in_line > 1) follow_usual(line.usual_gap_ns, now_ - since);
}

void replay::leave_line(thread_state& thread) {
  lock_state& line = *std::exchange(thread.in_line_for, nullptr);
  locks_.note_change(line);
  line.waiters.note_wait(now_ - thread.queued_since);
  if (--line.in_line == 0) line.waiters.drained(now_, line.track.drains);
}

// The critical path runs back through the child that ended the wait, as far as its start.
void replay::note_fork(thread_state& parent, const thread_state& child) {
  const thread_segment& wait = parent.track.segments.back();
  if (!parent.in_request() || child.track.identity.spawned < parent.request_since || child.first_run >= wait.start)
    return;
  std::vector<fork_span>& forks = parent.track.forks;
  while (!forks.empty() && forks.back().start >= child.first_run) forks.pop_back();
  if (!forks.empty()) forks.back().end = std::min(forks.back().end, child.first_run);
  forks.push_back({child.first_run, wait.start, child.id, wait.node()});
}

// When a wait that a poll ended could have ended, had some worker been free to poll. Now, unless that is much earlier.
std::uint64_t replay::ready_time(const thread_segment& wait, const trace::event& wake) {
  using trace::reason;
  const auto unless_close = [&](std::uint64_t time) {
    return time < now_ && now_ - time >= limits_.least_ns ? time : now_;
  };
  const auto how = static_cast<trace::outcome>(wake.detail);
  if (wait.why == reason::sleep || how == trace::outcome::timed_out)
    return unless_close(now_ - std::min(wake.object, now_ - wait.start));

  const worker_state* const poller = worker_of(wake.worker);
  const worker_state* const home = worker_of(wait.worker);
  if (wait.why < reason::io_read || wait.why > reason::io_close || how != trace::outcome::woken) return now_;
  if (poller == nullptr || home == nullptr || !poller->replay.in_loop()) return now_;

  // No event says when the I/O became ready. It was after the last poll that missed it, and presumably not before a
  // wait at this site usually ends.
  const std::uint64_t missed = unless_close(std::max(
      {wait.start, poller->replay.blind_since(now_).value_or(now_), home->replay.blind_since(now_).value_or(now_)}));
  wait_figures& prompt = prompt_io_waits_[wait.site];
  if (missed == now_) {
    ++prompt.count;
    add_to(prompt.total_ns, now_ - wait.start);
    return now_;
  }
  const std::uint64_t usual_ns = prompt.count == 0 ? 0 : prompt.total_ns / prompt.count;
  return unless_close(std::max(missed, wait.start + std::min(usual_ns, now_ - wait.start)));
}

}  // namespace ldb::analysis
