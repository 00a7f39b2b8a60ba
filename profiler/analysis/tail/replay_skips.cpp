// What began in a time that the trace leaves out, and was still going on at its end.
#include "profiler/analysis/tail/replay.hpp"

namespace ldb::analysis {

[[gnu::noinline]] void replay::carry(const trace::event& told) {
  using enum trace::event_kind;
  if (told.kind == skip_end) {
    start_ = now_;
    follows_skip_ = true;
    for (const auto& worker : workers_)
      if (worker) worker->replay.end_skip(now_);
  }
  if (told.kind < earlier_thread || told.kind > earlier_request || told.thread == trace::no_thread) return;
  if (told.kind == earlier_thread && told.object == 0) return;

  thread_state& thread = thread_of(told.thread);
  if (thread.track.segments.empty()) enter_phase(thread, thread_phase::unknown, trace::no_worker);
  if (told.kind == earlier_thread) thread.inherits_request = thread.track.serves_requests = true;
  if (told.kind == earlier_state) carry_state(thread, told);
  if (told.kind == earlier_hold) acquire(thread, told);
  if (told.kind != earlier_request) return;

  trace::event step = told;
  step.kind = told.detail == static_cast<std::uint8_t>(trace::request_step::suspended) ? request_suspend
              : told.detail == static_cast<std::uint8_t>(trace::request_step::resumed) ? request_resume
                                                                                       : request_begin;
  request(thread, step);
}

void replay::carry_state(thread_state& thread, const trace::event& told) {
  if (thread.phase() != thread_phase::unknown) return;
  const trace::reason why = trace::earlier_reason(told);
  if (why == trace::reason::none) {
    const worker_state* const worker = worker_of(told.worker);
    if (worker == nullptr || worker->running == nullptr) enter(thread, told.worker);
  } else if (why == trace::reason::start) {
    make_runnable(thread, told.worker);
    thread.track.segments.back().why = why;
    thread.track.segments.back().site = told.site;
  } else if (why != trace::reason::exit) {
    trace::event left = told;
    left.detail = static_cast<std::uint8_t>(why);
    leave(thread, left);
  }
}

// No event is missing since the skip. So a thread that lets go of a lock which it was not seen to take has had it all
// along, and is the one that its waiters have been waiting for.
[[gnu::noinline]] void replay::note_unseen_hold(const thread_state& thread, std::uint64_t address) {
  lock_state* const lock = follows_skip_ ? locks_.find(address) : nullptr;
  if (lock == nullptr || lock->queued == 0) return;
  locks_.note_change(*lock);
  std::vector<lock_segment>& segments = lock->track.segments;
  for (auto each = segments.rbegin(); each != segments.rend() && each->thread == trace::no_thread; ++each) {
    each->thread = thread.id;
    each->held_since = start_;
    if (now_ - start_ >= limits_.least_ns) each->long_until = now_;
  }
  note_obstacle(*lock);
}

}  // namespace ldb::analysis
