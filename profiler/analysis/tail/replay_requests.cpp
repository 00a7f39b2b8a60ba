// Which request each thread works on, and the steps of its work.
#include <algorithm>

#include "profiler/analysis/tail/replay.hpp"

namespace ldb::analysis {

[[gnu::flatten, gnu::noinline]] void replay::request(thread_state& actor, const trace::event& happened) {
  using enum trace::event_kind;
  const bool begins = happened.kind == request_begin;
  auto found = begins ? requests_.try_emplace(happened.object).first : requests_.find(happened.object);
  if (found != requests_.end()) {
    open_request& open = found.value();
    if (open.thread != trace::no_thread) release_request(happened.object, open);
    if (begins) open.name = happened.name;

    if (begins || happened.kind == request_resume) {
      const std::uint64_t waited_ns = begins ? happened.other : now_ - open.suspended_at;
      actor.clients.note_wait(waited_ns);
      if (waited_ns < longest_wake_ns) actor.clients.drained(now_, actor.track.drains);  // it found no queue
      if (worker_replay* const worker = begins ? worker_under(actor) : nullptr) worker->note_wait(waited_ns);
      open.thread = actor.id;
      actor.track.serves_requests = true;
      actor.track.begins_requests |= begins;
      if (actor.open_requests++ == 0) {
        actor.first_request = happened.object;
        actor.request_name = open.name;
        actor.request_since = now_;
      }
    } else {
      open.suspended_at = now_;
      // What a thread does before it hands a request on is no measure for the thread that finishes it.
      if (actor.open_requests == 0)
        end_step(actor, usual_request_steps_ns_[paired(open.name, happened.kind == request_end ? 1 : 0)]);
    }
    if (happened.kind == request_end) requests_.erase(happened.object);
  }
  note_context(actor);
  begin_turn(actor);
}

// Takes it from the thread that had it, which need not be the one that is running.
void replay::release_request(std::uint64_t id, open_request& open) {
  thread_state* const owner = threads_.find(open.thread);
  open.thread = trace::no_thread;
  if (owner == nullptr || owner->open_requests == 0) return;
  --owner->open_requests;
  if (owner->first_request == id) owner->request_name = trace::no_name;
}

void replay::begin_step(thread_state& thread) {
  thread.step_start = now_;
  thread.step_held_up_before_ns = held_up_ns(thread);
}

// A step is long if the thread's own doing made it so.
void replay::end_step(thread_state& thread, std::uint64_t& usual_ns) {
  if (thread.step_start == never) return;
  const std::uint64_t length_ns = now_ - thread.step_start;
  const std::uint64_t own_ns = length_ns - std::min(length_ns, held_up_ns(thread) - thread.step_held_up_before_ns);
  if (own_ns >= 2 * usual_ns + limits_.least_ns) {
    const stall step{.what = activity::own, .thread = thread.id, .start = thread.step_start, .end = now_};
    threads_.note_change(thread);
    thread.track.long_steps.push_back({step.start, step.end, step});
    if (own_ns >= length_ns / 2) thread.clients.begin(step, now_);
  }
  follow_usual(usual_ns, own_ns);
  begin_step(thread);
}

// What it did since its last result is a step too, but says nothing of the usual one.
void replay::become_idle(thread_state& thread) {
  std::uint64_t usual_ns = thread.usual_step_ns;
  end_step(thread, usual_ns);
  thread.clients.drained(now_, thread.track.drains);
  thread.step_start = never;
}

}  // namespace ldb::analysis
