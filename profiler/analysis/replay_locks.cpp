// Holds and the queues behind them.
#include <algorithm>
#include <utility>

#include "profiler/analysis/replay.hpp"

namespace ldb::analysis {

void replay::acquire(const trace::event& happened) {
  thread_state& thread = actor_of(happened);
  lock_state& lock = locks_[happened.object];
  const bool shared = static_cast<trace::lock_mode>(happened.detail) == trace::lock_mode::shared;
  lock.name = happened.name;

  // A hold that this one could not overlap was never released: its lock was destroyed, and the address reused.
  while (!lock.holds.empty() && !(shared && lock.holds.front().shared)) drop_hold(lock.holds.begin());

  if (spare_holds_.empty()) spare_holds_.emplace_back();
  lock.holds.splice(lock.holds.end(), spare_holds_, spare_holds_.begin());
  const thread_identity& identity = thread.track.identity;
  lock.holds.back() = {.thread = &thread,
                       .lock = &lock,
                       .who = {happened.site, happened.name, identity.name, identity.spawn_site, thread.request_name},
                       .in_request = thread.open_requests > 0,
                       .shared = shared,
                       .since = now_,
                       .held_up_before_ns = held_up_ns(thread)};
  thread.holds.push_back(std::prev(lock.holds.end()));

  if (thread.woken_for == &lock) cease_as_heir(thread);
  note_obstacle(lock);
  if (worker_replay* const worker = worker_under(thread)) worker->took_lock(now_, culprit_of(thread));
}

void replay::release(const trace::event& happened) {
  thread_state& thread = actor_of(happened);
  const auto found = locks_.find(happened.object);
  if (found == locks_.end()) return;
  lock_state& lock = found->second;
  const auto mine = std::find_if(thread.holds.rbegin(), thread.holds.rend(),
                                 [&](hold_list::iterator each) { return each->lock == &lock; });
  if (mine == thread.holds.rend()) return;  // it was taken during a loss

  hold& held = **mine;
  judge_hold(held);
  worker_replay* const worker = worker_under(thread);
  // A holder that was mostly held up itself did not build the queue behind it.
  const std::uint64_t others_doing_ns = held_up_ns(thread) - held.held_up_before_ns;
  if (held.cause != nullptr && lock.queued > 0 && others_doing_ns <= held.cause->length_ns / 2) {
    lock.waiters.begin(held.cause, held.cause->length_ns, now_);
    if (worker != nullptr) worker->expect_backlog(held.cause, now_);
  }

  drop_hold(*mine);
  note_obstacle(lock);
  if (worker != nullptr) worker->released_lock(now_, culprit_of(thread));
}

void replay::drop_hold(hold_list::iterator held) {
  std::vector<hold_list::iterator>& holds = held->thread->holds;
  holds.erase(std::prev(std::find(holds.rbegin(), holds.rend(), held).base()));
  spare_holds_.splice(spare_holds_.begin(), held->lock->holds, held);
}

// A hold is a stall if the holder's own doing made it long. Its time in run queues and behind other locks is not that.
void replay::judge_hold(hold& held) {
  if (!held.had_waiters) return;
  const std::uint64_t length_ns = now_ - held.since;
  const std::uint64_t own_ns = length_ns - std::min(length_ns, held_up_ns(*held.thread) - held.held_up_before_ns);
  if (held.cause == nullptr) {
    if (own_ns < (held.in_request ? limits_.inside_request_ns : limits_.outside_request_ns)) return;
    held.cause = &lasting_.stalls.emplace_back(stall{activity::holding, held.who});
    // It has been the oldest holder since its first segment, so the later segments with a holder are all its own.
    std::vector<lock_segment>& segments = held.lock->track.segments;
    for (auto each = segments.rbegin(); each != segments.rend() && each->start >= held.since; ++each) {
      if (each->held && each->thread != held.thread->id) break;
      if (each->held) each->cause = held.cause;
    }
  }
  held.cause->length_ns = length_ns;
}

void replay::join_queue(thread_state& thread, const trace::event& happened) {
  leave_queue(thread);
  lock_state& lock = locks_[happened.object];
  lock.name = happened.name;
  thread.queued_for = &lock;
  ++lock.queued;
  note_obstacle(lock);
}

void replay::leave_queue(thread_state& thread) {
  lock_state* const lock = std::exchange(thread.queued_for, nullptr);
  if (lock == nullptr || --lock->queued > 0) return;
  lock->waiters.drained(now_, lock->track.drains);
  lock->track.segments.push_back({.start = now_});
}

void replay::become_heir(thread_state& thread) {
  cease_as_heir(thread);
  lock_state& lock = *thread.queued_for;
  thread.woken_for = &lock;
  ++lock.woken;
  lock.heir = &thread;
  note_obstacle(lock);
}

void replay::cease_as_heir(thread_state& thread) {
  lock_state* const lock = std::exchange(thread.woken_for, nullptr);
  if (lock == nullptr) return;
  --lock->woken;
  if (lock->heir != &thread) return;
  lock->heir = nullptr;
  note_obstacle(*lock);
}

void replay::note_obstacle(lock_state& lock) {
  if (lock.queued == 0) return;
  lock_segment obstacle{.start = now_, .name = lock.name};
  bool new_hold = false;
  if (!lock.holds.empty()) {
    hold& oldest = lock.holds.front();
    new_hold = !std::exchange(oldest.had_waiters, true);
    obstacle = {now_, oldest.thread->id, true, oldest.who.site, lock.name, oldest.cause};
  } else if (lock.heir != nullptr) {
    obstacle.thread = lock.heir->id;
  }

  std::vector<lock_segment>& segments = lock.track.segments;
  const bool unchanged = !new_hold && !segments.empty() && segments.back().thread == obstacle.thread &&
                         segments.back().held == obstacle.held &&
                         (obstacle.thread != trace::no_thread || lock.queued > 1);
  if (!unchanged) segments.push_back(obstacle);
}

}  // namespace ldb::analysis
