// Threads, workers and requests. The events need not be sound: where they contradict each other, the history says
// that it does not know.
#include "profiler/analysis/replay.hpp"

#include <algorithm>
#include <utility>

namespace ldb::analysis {
namespace {

using trace::event;
using trace::event_kind;
using trace::no_thread;
using trace::no_worker;
using trace::reason;

bool is_io_wait(reason why) { return why >= reason::io_read && why <= reason::io_close; }
bool is_input_wait(reason why) { return why == reason::io_read || why == reason::io_accept || why == reason::io_wait; }

}  // namespace

void lasting_history::note_spawn_or_exit(const event& happened) {
  if (happened.kind == event_kind::spawn) {
    identities[happened.thread] = {happened.name,
                                   happened.site,
                                   happened.other,
                                   happened.time,
                                   (happened.detail & trace::spawned_pinned) != 0,
                                   (happened.detail & trace::spawned_kernel_thread) != 0};
  } else if (happened.kind == event_kind::context_switch && static_cast<reason>(happened.detail) == reason::exit) {
    identities.erase(happened.thread);
  }
}

void replay::add(const event& happened) {
  now_ = happened.time;
  if (happened.kind == event_kind::context_switch) return context_switch(happened);
  if (happened.thread == no_thread) return;
  switch (happened.kind) {
    case event_kind::spawn:
      return spawn(happened);
    case event_kind::wake:
      return wake(happened);
    case event_kind::lock_acquire:
      return acquire(happened);
    case event_kind::lock_release:
      return release(happened);
    case event_kind::request_begin:
    case event_kind::request_suspend:
    case event_kind::request_resume:
    case event_kind::request_end:
      return request(happened);
    default:
      return;
  }
}

replay::thread_state& replay::thread_of(trace::thread_id id) {
  const auto [found, added] = threads_.try_emplace(id);
  if (added) {
    found->second.id = id;
    if (const auto known = lasting_.identities.find(id); known != lasting_.identities.end())
      found->second.track.identity = known->second;
  }
  return found->second;
}

replay::worker_state* replay::worker_of(std::uint16_t number) {
  if (number == no_worker) return nullptr;
  if (number >= workers_.size()) workers_.resize(number + 1);
  if (!workers_[number])
    workers_[number] = std::make_unique<worker_state>(worker_state{{number, start_, limits_, lasting_.stalls}});
  return workers_[number].get();
}

// The thread that wrote an event. After a loss, this may be the first sign that it is running.
replay::thread_state& replay::actor_of(const event& happened) {
  worker_state* const worker = worker_of(happened.worker);
  if (worker != nullptr && worker->running != nullptr && worker->running->id == happened.thread)
    return *worker->running;
  thread_state& thread = thread_of(happened.thread);
  if (thread.phase() == thread_phase::unknown && (worker == nullptr || !worker->replay.known()))
    enter(thread, happened.worker);
  return thread;
}

worker_replay* replay::worker_under(const thread_state& thread) {
  worker_state* const worker = worker_of(thread.last_worker);
  return worker != nullptr && worker->running == &thread ? &worker->replay : nullptr;
}

std::uint64_t replay::held_up_ns(const thread_state& thread) const {
  if (thread.track.segments.empty()) return 0;
  const thread_segment& last = thread.track.segments.back();
  const bool own_doing =
      last.phase == thread_phase::running || (last.phase == thread_phase::waiting && !is_lock_wait(last.why));
  return thread.held_up_ns + (own_doing ? 0 : now_ - last.start);
}

void replay::enter_phase(thread_state& thread, const thread_segment& segment) {
  thread.held_up_ns = held_up_ns(thread);
  if (thread.queued_on != nullptr) std::exchange(thread.queued_on, nullptr)->dequeued();
  thread.track.segments.push_back(segment);
}

void replay::make_runnable(thread_state& thread, std::uint16_t worker) {
  // A kernel thread waits for no worker, whichever one woke it.
  const thread_identity& identity = thread.track.identity;
  if (identity.kernel_thread || (identity.pinned && thread.last_worker != no_worker)) worker = thread.last_worker;
  enter_phase(thread, {.start = now_, .phase = thread_phase::runnable, .worker = worker});
  if (worker_state* const queue = worker_of(worker)) {
    thread.queued_on = &queue->replay;
    queue->replay.enqueued();
  }
}

void replay::spawn(const event& happened) {
  thread_state& child = thread_of(happened.thread);
  if (child.track.identity.kernel_thread) return enter(child, no_worker);
  make_runnable(child, happened.worker);
}

void replay::context_switch(const event& happened) {
  worker_state* const worker = worker_of(happened.worker);
  thread_state* leaving = worker != nullptr ? std::exchange(worker->running, nullptr) : nullptr;
  if (worker != nullptr && !worker->replay.known() && happened.thread == no_thread) worker->replay.assume_loop();
  if (worker != nullptr && (leaving != nullptr ? leaving->id : no_thread) != happened.thread) {
    worker->replay.lose_track(now_);
    if (leaving != nullptr) enter_phase(*std::exchange(leaving, nullptr), {.start = now_});
  }

  if (happened.thread != no_thread) leave(leaving != nullptr ? *leaving : thread_of(happened.thread), happened);
  if (happened.other != no_thread) {
    enter(thread_of(happened.other), happened.worker);
  } else if (worker != nullptr) {
    worker->replay.enter_loop(now_);
  }
}

void replay::leave(thread_state& thread, const event& happened) {
  const auto why = static_cast<reason>(happened.detail);
  // After a loss, a wake makes a thread of unknown state runnable. If it leaves a worker next, that wake was early.
  const bool woken = std::exchange(thread.woken_early, false) || thread.phase() == thread_phase::runnable;
  if (thread.phase() == thread_phase::runnable) thread.track.segments.back().phase = thread_phase::unknown;
  thread.wake_overdue = false;
  thread.last_worker = happened.worker;
  cease_as_heir(thread);

  if (why == reason::yield) return make_runnable(thread, happened.worker);
  if (!trace::is_wait(why)) {
    if (why == reason::exit) thread.exited = now_;
    return enter_phase(thread, {.start = now_});
  }

  if (is_input_wait(why) && thread.open_requests == 0) thread.input_descriptor = happened.object;
  enter_phase(thread, {.start = now_,
                       .phase = thread_phase::waiting,
                       .why = why,
                       .awaits_input = is_input_wait(why) && happened.object == thread.input_descriptor,
                       .worker = happened.worker,
                       .site = happened.site,
                       .object = happened.object});
  if (is_lock_wait(why)) join_queue(thread, happened);
  if (woken) end_wait(thread, thread.early_outcome, thread.early_waker);
}

void replay::enter(thread_state& thread, std::uint16_t worker) {
  if (thread.phase() == thread_phase::runnable) {
    thread_segment& queued = thread.track.segments.back();
    queued.next_worker = worker;
    if (thread.track.identity.pinned || worker == no_worker) queued.worker = worker;
  }
  thread.wake_overdue = thread.phase() == thread_phase::waiting;
  leave_queue(thread);
  enter_phase(thread, {.start = now_, .phase = thread_phase::running, .worker = worker});
  thread.last_worker = worker;
  if (worker_state* const state = worker_of(worker)) state->running = &thread;
  begin_turn(thread);
}

void replay::wake(const event& happened) {
  thread_state& thread = thread_of(happened.thread);
  const auto how = static_cast<trace::outcome>(happened.detail);
  if (thread.phase() == thread_phase::running) {
    thread.woken_early = !std::exchange(thread.wake_overdue, false);
    thread.early_outcome = how;
    thread.early_waker = happened.worker;
    return;
  }
  if (thread.phase() == thread_phase::waiting && happened.other == no_thread) {
    thread_segment& wait = thread.track.segments.back();
    wait.next_worker = happened.worker;
    if (const std::uint64_t ready = ready_time(wait, happened); ready < now_) {
      thread_segment overdue = wait;
      overdue.start = ready;
      overdue.phase = thread_phase::overdue;
      if (is_lock_wait(wait.why)) thread.held_up_ns += ready - wait.start;
      thread.track.segments.push_back(overdue);
    }
  }
  if (thread.phase() != thread_phase::runnable) end_wait(thread, how, happened.worker);
}

void replay::end_wait(thread_state& thread, trace::outcome how, std::uint16_t worker) {
  make_runnable(thread, worker);
  if (thread.queued_for != nullptr && how == trace::outcome::woken) become_heir(thread);
}

// When a wait that a poll ended could have ended, had some worker been free to poll. Now, unless that is much earlier.
std::uint64_t replay::ready_time(const thread_segment& wait, const event& wake) {
  const auto unless_close = [&](std::uint64_t time) {
    return time < now_ && now_ - time >= limits_.outside_request_ns ? time : now_;
  };
  const auto how = static_cast<trace::outcome>(wake.detail);
  if (wait.why == reason::sleep || how == trace::outcome::timed_out)
    return unless_close(now_ - std::min(wake.object, now_ - wait.start));

  const worker_state* const poller = worker_of(wake.worker);
  const worker_state* const home = worker_of(wait.worker);
  if (!is_io_wait(wait.why) || how != trace::outcome::woken) return now_;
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

void replay::request(const event& happened) {
  thread_state& actor = actor_of(happened);
  const bool begins = happened.kind == event_kind::request_begin;
  const auto found = begins ? requests_.try_emplace(happened.object).first : requests_.find(happened.object);
  if (found != requests_.end()) {
    open_request& open = found->second;
    thread_state* owner = open.thread == actor.id ? &actor : nullptr;
    if (owner == nullptr && open.thread != no_thread && threads_.contains(open.thread)) owner = &thread_of(open.thread);
    if (owner != nullptr && owner->open_requests > 0) {
      --owner->open_requests;
      if (owner->first_request == happened.object) owner->request_name = trace::no_name;
    }
    open.thread = no_thread;

    if (begins) open.name = happened.name;
    if (begins || happened.kind == event_kind::request_resume) {
      open.thread = actor.id;
      if (actor.open_requests++ == 0) {
        actor.first_request = happened.object;
        actor.request_name = open.name;
      }
    }
    if (happened.kind == event_kind::request_end) requests_.erase(found);
  }
  begin_turn(actor);
}

void replay::begin_turn(thread_state& thread) {
  if (worker_replay* const worker = worker_under(thread))
    worker->begin_turn(now_, culprit_of(thread), thread.open_requests > 0);
}

// A running thread goes by the lock that it took last, for that is the only call chain known to be on its stack.
culprit replay::culprit_of(const thread_state& thread) {
  if (!thread.holds.empty()) return thread.holds.back()->who;
  const thread_identity& identity = thread.track.identity;
  return {.thread_name = identity.name, .spawn_site = identity.spawn_site, .request = thread.request_name};
}

void replay::catch_up(std::uint64_t now) {
  now_ = now;
  for (const auto& worker : workers_)
    if (worker) worker->replay.catch_up(now);
  for (auto& [address, lock] : locks_)
    if (!lock.holds.empty()) judge_hold(lock.holds.front());
}

void replay::finish(std::uint64_t now) {
  catch_up(now);
  for (const auto& worker : workers_)
    if (worker) worker->replay.finish(now);
}

std::uint64_t replay::undecided_since() const {
  std::uint64_t time = now_;
  for (const auto& worker : workers_)
    if (worker) time = std::min(time, worker->replay.undecided_since(now_));
  for (const auto& [address, lock] : locks_) time = std::min(time, lock.waiters.undecided_since(now_));
  return time;
}

void replay::trim(std::uint64_t time) {
  for (const auto& worker : workers_)
    if (worker) worker->replay.trim(time);

  // Nothing may point to what is erased, even if the events made no sense.
  std::vector<const thread_state*> running;
  for (const auto& worker : workers_)
    if (worker && worker->running != nullptr) running.push_back(worker->running);
  std::ranges::sort(running);
  for (auto each = threads_.begin(); each != threads_.end();) {
    thread_state& thread = each->second;
    trim_segments(thread.track.segments, time);
    const bool gone = thread.exited <= time && thread.holds.empty() && thread.queued_for == nullptr &&
                      thread.woken_for == nullptr && !std::ranges::binary_search(running, &thread);
    each = gone ? threads_.erase(each) : std::next(each);
  }
  for (auto each = locks_.begin(); each != locks_.end();) {
    lock_state& lock = each->second;
    trim_segments(lock.track.segments, time);
    trim_spans(lock.track.drains, time);
    const bool unused = lock.holds.empty() && lock.queued == 0 && lock.woken == 0 &&
                        (lock.track.segments.empty() || lock.track.segments.back().start <= time);
    each = unused ? locks_.erase(each) : std::next(each);
  }
}

const thread_track* replay::thread(trace::thread_id id) const {
  const auto found = threads_.find(id);
  return found != threads_.end() ? &found->second.track : nullptr;
}

const worker_track* replay::worker(std::uint16_t number) const {
  return number < workers_.size() && workers_[number] ? &workers_[number]->replay.track() : nullptr;
}

const lock_track* replay::lock(std::uint64_t address) const {
  const auto found = locks_.find(address);
  return found != locks_.end() ? &found->second.track : nullptr;
}

}  // namespace ldb::analysis
