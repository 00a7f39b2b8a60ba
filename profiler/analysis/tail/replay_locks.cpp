// Holds and the queues behind them.
#include <algorithm>
#include <utility>

#include "profiler/analysis/tail/replay.hpp"

namespace ldb::analysis {
namespace {

constexpr std::uint64_t longest_trifling_hold_ns = 10'000;

}  // namespace

replay::lock_state& replay::lock_of(std::uint64_t address) {
  lock_state* const known = locks_.find(address);
  lock_state& lock = known != nullptr ? *known : locks_.add(address);
  locks_.note_change(lock);
  return lock;
}

[[gnu::flatten, gnu::noinline]] void replay::acquire(thread_state& thread, const trace::event& happened) {
  lock_state& lock = lock_of(happened.object);
  const bool shared = static_cast<trace::lock_mode>(happened.detail) == trace::lock_mode::shared;
  lock.name = happened.name;

  // A hold that this one could not overlap was never released: its lock was destroyed, and the address reused.
  while (!lock.holds.empty() && !(shared && lock.holds.front().shared)) {
    thread_state& former = *lock.holds.front().thread;
    drop_hold(lock.holds.begin());
    note_context(former);
  }

  if (spare_holds_.empty()) spare_holds_.emplace_back();
  lock.holds.splice(lock.holds.end(), spare_holds_, spare_holds_.begin());
  lock.holds.back() = {.thread = &thread,
                       .lock = &lock,
                       .site = happened.site,
                       .shared = shared,
                       .since = now_,
                       .held_up_before_ns = held_up_ns(thread),
                       .limit_ns = thread.in_request() ? std::min(limits_.inside(thread.works_on()), limits_.heavy_ns)
                                                       : limits_.least_ns};
  thread.holds.push_back(std::prev(lock.holds.end()));

  if (thread.woken_for == &lock) cease_as_heir(thread);
  note_obstacle(lock);
  note_context(thread);
  lock.holds.back().context_changes = thread.context_changes;
}

[[gnu::flatten, gnu::noinline]] void replay::release(const trace::event& happened) {
  thread_state& thread = actor_of(happened);
  const auto mine = std::find_if(thread.holds.rbegin(), thread.holds.rend(),
                                 [&](hold_list::iterator each) { return each->lock->id == happened.object; });
  if (mine == thread.holds.rend()) return note_unseen_hold(thread, happened.object);

  const hold& held = **mine;
  lock_state& lock = *held.lock;
  locks_.note_change(lock);
  // A holder that was mostly held up itself did not build the queue behind it.
  if (judge_hold(held) && lock.queued > 0 && held_up_ns(thread) - held.held_up_before_ns <= (now_ - held.since) / 2) {
    const stall cause{
        .what = activity::holding, .lock = lock.name, .thread = thread.id, .start = held.since, .end = now_};
    lock.waiters.begin(cause, now_);
    if (worker_replay* const worker = lock.has_queued_requests ? worker_under(thread) : nullptr)
      worker->expect_backlog(cause, now_);
  }
  // A brief hold that no one waited for stays a part of what surrounds it.
  std::vector<thread_context>& contexts = thread.track.contexts;
  const bool is_trifle = !held.had_waiters && now_ - held.since < longest_trifling_hold_ns &&
                         mine == thread.holds.rbegin() && contexts.size() > 1 &&
                         thread.context_changes == held.context_changes;
  drop_hold(*mine);
  if (is_trifle) {
    contexts.pop_back();
    --thread.context_changes;
  } else {
    note_context(thread);
  }
  note_obstacle(lock);
}

void replay::drop_hold(hold_list::iterator held) {
  thread_state& thread = *held->thread;
  thread.holds.erase(std::prev(std::find(thread.holds.rbegin(), thread.holds.rend(), held).base()));
  spare_holds_.splice(spare_holds_.begin(), held->lock->holds, held);
}

// A hold is a stall if the holder's own doing made it long. Its time in run queues and behind others is not that.
bool replay::judge_hold(const hold& held) {
  if (!held.had_waiters) return false;
  const std::uint64_t length_ns = now_ - held.since;
  if (length_ns - std::min(length_ns, held_up_ns(*held.thread) - held.held_up_before_ns) < held.limit_ns) return false;
  // It has been the oldest holder since its first segment, so the later segments with a holder are all its own.
  std::vector<lock_segment>& segments = held.lock->track.segments;
  for (auto each = segments.rbegin(); each != segments.rend() && each->start >= held.since; ++each) {
    if (!each->is_held()) continue;
    if (each->thread != held.thread->id || each->held_since != held.since) break;
    each->long_until = now_;
  }
  return true;
}

void replay::join_queue(thread_state& thread, const trace::event& happened) {
  leave_queue(thread);
  lock_state& lock = lock_of(happened.object);
  lock.name = happened.name;
  thread.queued_for = &lock;
  thread.queued_since = now_;
  ++lock.queued;
  lock.has_queued_requests |= thread.track.serves_requests;
  note_obstacle(lock);
}

void replay::leave_queue(thread_state& thread) {
  lock_state* const lock = std::exchange(thread.queued_for, nullptr);
  if (lock == nullptr) return;
  locks_.note_change(*lock);
  lock->waiters.note_wait(now_ - thread.queued_since);
  if (--lock->queued > 0) return;
  lock->has_queued_requests = false;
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
  locks_.note_change(*lock);
  --lock->woken;
  if (lock->heir != &thread) return;
  lock->heir = nullptr;
  note_obstacle(*lock);
}

void replay::note_obstacle(lock_state& lock) {
  if (lock.queued == 0) return;
  lock_segment obstacle{.start = now_, .name = lock.name};
  if (!lock.holds.empty()) {
    hold& oldest = lock.holds.front();
    oldest.had_waiters = true;
    obstacle.thread = oldest.thread->id;
    obstacle.held_since = oldest.since;
  } else if (lock.heir != nullptr) {
    obstacle.thread = lock.heir->id;
  }

  std::vector<lock_segment>& segments = lock.track.segments;
  const bool unchanged = !segments.empty() && segments.back().thread == obstacle.thread &&
                         segments.back().held_since == obstacle.held_since &&
                         (obstacle.thread != trace::no_thread || lock.queued > 1);
  if (!unchanged) segments.push_back(obstacle);
}

record_fate replay::trim_lock(lock_state& lock, std::uint64_t time) const {
  trim_segments(lock.track.segments, time);
  trim_spans(lock.track.drains, time);
  if (lock.queued > 0 || lock.in_line > 0 || !lock.track.drains.empty() ||
      (!lock.track.segments.empty() && lock.track.segments.back().start > time))
    return record_fate::visit_again;
  return lock.holds.empty() && lock.woken == 0 ? record_fate::erase : record_fate::rest;
}

}  // namespace ldb::analysis
