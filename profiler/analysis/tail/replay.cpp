// Threads and workers. The events need not be sound: where they contradict each other, the history says that it does
// not know.
#include "profiler/analysis/tail/replay.hpp"

#include <algorithm>
#include <utility>

namespace ldb::analysis {
namespace {

using trace::event;
using trace::event_kind;
using trace::no_thread;
using trace::no_worker;
using trace::reason;

bool is_input_wait(reason why) { return why == reason::io_read || why == reason::io_accept || why == reason::io_wait; }

// Outside a request, a thread that waits in one of these has run out of work.
bool is_wait_for_work(reason why) {
  return is_input_wait(why) || why == reason::channel_receive || why == reason::select || why == reason::condition ||
         why == reason::semaphore || why == reason::signal;
}

}  // namespace

void lasting_history::note_spawn(const event& happened) {
  identities[happened.thread] = {happened.name,
                                 happened.site,
                                 happened.other,
                                 happened.time,
                                 (happened.detail & trace::spawned_pinned) != 0,
                                 (happened.detail & trace::spawned_kernel_thread) != 0};
}

void replay::add(const event& happened) {
  now_ = happened.time;
  if (happened.kind == event_kind::context_switch) return context_switch(happened);
  if (happened.kind >= event_kind::worker_off && happened.kind <= event_kind::worker_delay) {
    if (worker_state* const worker = worker_of(happened.worker)) worker->replay.kernel_event(happened);
    return;
  }
  if (happened.kind >= event_kind::skip_end) return carry(happened);
  if (happened.thread == no_thread) return;
  switch (happened.kind) {
    case event_kind::spawn:
      return spawn(happened);
    case event_kind::wake:
      return wake(happened);
    case event_kind::held_back:
      return hold_back(happened);
    case event_kind::lock_acquire:
      return acquire(actor_of(happened), happened);
    case event_kind::lock_release:
      return release(happened);
    case event_kind::request_begin:
    case event_kind::request_suspend:
    case event_kind::request_resume:
    case event_kind::request_end:
      return request(actor_of(happened), happened);
    case event_kind::call:
      return thread_of(happened.thread)
          .track.calls.push_back({std::min(happened.object, now_), now_, happened.site,
                                  (happened.detail & trace::generation_of_worker) != 0});
    default:
      return;
  }
}

void replay::add_stop(std::uint64_t from, std::uint64_t to) {
  for (const auto& worker : workers_)
    if (worker) worker->replay.was_stopped(from, to);
}

replay::thread_state& replay::thread_of(trace::thread_id id) {
  thread_state* const known = threads_.find(id);
  thread_state& thread = known != nullptr ? *known : add_thread(id);
  threads_.note_change(thread);
  return thread;
}

[[gnu::noinline]] replay::thread_state& replay::add_thread(trace::thread_id id) {
  thread_state& thread = threads_.add(id);
  thread.track.id = id;
  const auto known = lasting_.identities.find(id);
  thread.track.identity = known != lasting_.identities.end() ? known->second : thread_identity{};
  return thread;
}

replay::worker_state* replay::worker_of(std::uint16_t number) {
  if (number < workers_.size() && workers_[number]) [[likely]]
    return workers_[number].get();
  return number == no_worker ? nullptr : add_worker(number);
}

[[gnu::noinline]] replay::worker_state* replay::add_worker(std::uint16_t number) {
  if (number >= workers_.size()) workers_.resize(number + 1);
  workers_[number] = std::make_unique<worker_state>(worker_state{{number, start_, limits_}});
  worker_tracks_.push_back(&workers_[number]->replay.track());
  return workers_[number].get();
}

// The thread that wrote an event. After a loss, this may be the first sign that it is running.
replay::thread_state& replay::actor_of(const event& happened) {
  worker_state* const worker = worker_of(happened.worker);
  if (worker != nullptr && worker->running != nullptr && worker->running->id == happened.thread) {
    threads_.note_change(*worker->running);
    return *worker->running;
  }
  return unexpected_actor(happened, worker);
}

[[gnu::noinline]] replay::thread_state& replay::unexpected_actor(const event& happened, const worker_state* worker) {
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
      last.phase == thread_phase::running || is_pause(last, now_, limits_.least_ns) ||
      (last.phase == thread_phase::waiting && !is_lock_wait(last.why) && !is_wait_for_thread(last.why));
  return thread.held_up_ns + (own_doing ? 0 : now_ - last.start);
}

// The new segment keeps the place where the thread last blocked.
thread_segment& replay::enter_phase(thread_state& thread, thread_phase phase, std::uint16_t worker) {
  thread.held_up_ns = held_up_ns(thread);
  if (thread.queued_on != nullptr) std::exchange(thread.queued_on, nullptr)->dequeued();
  if (thread.in_line_for != nullptr) leave_line(thread);
  threads_.note_change(thread);
  std::vector<thread_segment>& segments = thread.track.segments;
  const trace::graph_node last = segments.empty() ? trace::graph_node{} : segments.back().node();
  thread_segment& next = segments.emplace_back();
  next.start = now_;
  next.phase = phase;
  next.why = last.why;
  next.worker = worker;
  next.site = last.site;
  return next;
}

void replay::make_runnable(thread_state& thread, std::uint16_t worker) {
  // A kernel thread waits for no worker, whichever one woke it. One that wakes a thread sends it home.
  const thread_identity& identity = thread.track.identity;
  if (identity.kernel_thread || worker == no_worker || (identity.pinned && thread.last_worker != no_worker))
    worker = thread.last_worker;
  enter_phase(thread, thread_phase::runnable, worker);
  if (worker_state* const queue = worker_of(worker)) {
    thread.queued_on = &queue->replay;
    queue->replay.enqueued();
  }
}

[[gnu::noinline]] void replay::spawn(const event& happened) {
  thread_state& child = thread_of(happened.thread);
  if (child.track.identity.kernel_thread) return enter(child, no_worker);
  if (happened.object != 0) {
    child.inherits_request = child.track.serves_requests = true;
    if (const auto open = requests_.find(happened.object); open != requests_.end()) {
      child.inherited_name = open->second.name;
    } else if (const thread_state* const parent = threads_.find(happened.other)) {
      child.inherited_name = parent->works_on();
    }
    note_context(child);
  }
  make_runnable(child, happened.worker);
  child.track.segments.back().why = reason::start;
  child.track.segments.back().site = happened.site;
}

// Each common event is one flat function, with its rare branches kept out.
[[gnu::flatten, gnu::noinline]] void replay::context_switch(const event& happened) {
  worker_state* const worker = worker_of(happened.worker);
  thread_state* leaving = worker != nullptr ? std::exchange(worker->running, nullptr) : nullptr;
  if (worker != nullptr && !worker->replay.known() && happened.thread == no_thread) worker->replay.assume_loop();
  if (worker != nullptr && (leaving != nullptr ? leaving->id : no_thread) != happened.thread) {
    worker->replay.lose_track(now_);
    if (leaving != nullptr) enter_phase(*std::exchange(leaving, nullptr), thread_phase::unknown, no_worker);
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
  thread.track.identity.kernel_thread |= happened.worker == no_worker;
  if (thread.woken_for != nullptr) cease_as_heir(thread);

  if (why == reason::yield) {
    make_runnable(thread, happened.worker);
  } else {
    enter_phase(thread, trace::is_wait(why) ? thread_phase::waiting : thread_phase::unknown, happened.worker);
  }
  thread_segment& next = thread.track.segments.back();
  next.why = why;
  next.site = why == reason::exit ? trace::no_chain : happened.site;
  if (why == reason::exit) thread.exited = now_;
  if (!trace::is_wait(why)) return;

  if (thread.open_requests == 0 && is_wait_for_work(why)) {
    if (is_input_wait(why)) thread.input_descriptor = happened.object;
    if (!woken && (!thread.inherits_request || thread.track.begins_requests)) become_idle(thread);
  }
  next.awaits_input = is_input_wait(why) && happened.object == thread.input_descriptor;
  next.object = happened.object;
  if (is_lock_wait(why)) join_queue(thread, happened);
  if (is_wait_for_thread(why) && why != reason::join && happened.object != 0 && !woken && thread.in_request())
    join_line(thread, happened.object);
  if (woken) end_wait(thread, thread.early_outcome, thread.early_waker);
}

void replay::enter(thread_state& thread, std::uint16_t worker) {
  worker_state* const state = worker_of(worker);
  thread.track.identity.kernel_thread |= worker == no_worker;  // its spawn may lie before the recording
  if (thread.phase() == thread_phase::runnable) {
    thread_segment& queued = thread.track.segments.back();
    queued.next_worker = worker;
    if (thread.track.identity.pinned || worker == no_worker) queued.worker = worker;
    if (state != nullptr) state->replay.note_wait(now_ - queued.start);
  }
  thread.wake_overdue = thread.phase() == thread_phase::waiting;
  if (thread.queued_for != nullptr) leave_queue(thread);
  enter_phase(thread, thread_phase::running, worker);
  thread.last_worker = worker;
  thread.first_run = std::min(thread.first_run, now_);
  if (thread.step_start == never) begin_step(thread);
  if (state == nullptr) return;
  state->running = &thread;
  begin_turn(thread);
}

void replay::begin_turn(thread_state& thread) {
  worker_replay* const worker = worker_under(thread);
  if (worker == nullptr) return;
  worker_segment& turn = worker->begin_turn(now_);
  turn.thread = thread.id;
  turn.request = thread.works_on();
  turn.in_request = thread.in_request();
}

void replay::note_context(thread_state& thread) {
  threads_.note_change(thread);
  ++thread.context_changes;
  thread_context& next = thread.track.contexts.emplace_back();
  next.start = now_;
  next.request = thread.works_on();
  if (thread.holds.empty()) return;
  next.first_hold = thread.holds.front()->site;
  next.last_hold = thread.holds.back()->site;
}

void replay::catch_up(std::uint64_t now) {
  now_ = now;
  for (const lock_state* const lock : locks_.changed())
    if (!lock->holds.empty()) judge_hold(lock->holds.front());
}

void replay::finish(std::uint64_t now) {
  catch_up(now);
  for (const auto& worker : workers_)
    if (worker) worker->replay.finish();
}

std::uint64_t replay::undecided_since() const {
  std::uint64_t time = now_;
  for (const auto& worker : workers_)
    if (worker) time = std::min(time, worker->replay.undecided_since(now_));
  for (const lock_state* const lock : locks_.changed()) {
    time = std::min(time, lock->waiters.undecided_since(now_));
    if (!lock->holds.empty() && lock->holds.front().had_waiters) time = std::min(time, lock->holds.front().since);
  }
  for (const thread_state* const thread : threads_.changed())
    time = std::min(time, thread->clients.undecided_since(now_));
  return time;
}

void replay::trim(std::uint64_t time) {
  for (const auto& worker : workers_)
    if (worker) worker->replay.trim(time);
  threads_.review([&](thread_state& thread) { return trim_thread(thread, time); });
  locks_.review([&](lock_state& lock) { return trim_lock(lock, time); });
}

record_fate replay::trim_thread(thread_state& thread, std::uint64_t time) {
  thread_track& track = thread.track;
  // Nothing may point to what is erased, even if the events made no sense.
  const auto runs_it = [&](const auto& worker) { return worker && worker->running == &thread; };
  if (thread.exited <= time && thread.holds.empty() && thread.queued_for == nullptr && thread.woken_for == nullptr &&
      thread.queued_on == nullptr && thread.in_line_for == nullptr && std::ranges::none_of(workers_, runs_it))
    return record_fate::erase;

  const bool was_at_rest = track.segments.size() <= 1 && track.contexts.size() <= 1 && track.calls.empty() &&
                           track.forks.empty() && track.long_steps.empty() && track.drains.empty();
  trim_segments(track.segments, time);
  trim_segments(track.contexts, time);
  trim_spans(track.calls, time);
  trim_spans(track.forks, time);
  trim_spans(track.long_steps, time);
  trim_spans(track.drains, time);
  return was_at_rest && thread.exited == never && thread.clients.undecided_since(now_) == now_
             ? record_fate::rest
             : record_fate::visit_again;
}

void replay::thread_state::recycle() {
  static_cast<thread_facts&>(*this) = {};
  clients = {};
  track.begins_requests = track.serves_requests = false;
  trim_spans(track.calls, never);
  trim_spans(track.forks, never);
  trim_spans(track.long_steps, never);
  trim_spans(track.drains, never);
  drop_until(track.segments, track.segments.end());
  drop_until(track.contexts, track.contexts.end());
}

const thread_track* replay::thread(trace::thread_id id) const {
  const thread_state* const found = threads_.find(id);
  return found != nullptr ? &found->track : nullptr;
}

const worker_track* replay::worker(std::uint16_t number) const {
  return number < workers_.size() && workers_[number] ? &workers_[number]->replay.track() : nullptr;
}

const lock_track* replay::lock(std::uint64_t address) const {
  const lock_state* const found = locks_.find(address);
  return found != nullptr ? &found->track : nullptr;
}

}  // namespace ldb::analysis
