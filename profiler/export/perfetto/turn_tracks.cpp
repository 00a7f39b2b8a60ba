#include "profiler/export/perfetto/turn_tracks.hpp"

#include <array>
#include <utility>

namespace ldb::exporting::perfetto {
namespace {

std::string_view outcome_text(const trace::event& wake) {
  static constexpr auto words = std::to_array<std::string_view>({"", "timed out", "cancelled", "closed"});
  return wake.detail < words.size() ? words[wake.detail] : "";
}

}  // namespace

turn_tracks::turn_tracks(canvas& page)
    : page_{page}, runnable_{page.add_counter("runnable threads")}, live_{page.add_counter("live threads")} {}

void turn_tracks::add(const trace::event& happened) {
  switch (happened.kind) {
    case trace::event_kind::spawn:
      return spawn(happened);
    case trace::event_kind::wake:
      return wake(happened);
    case trace::event_kind::context_switch:
      leave(happened);
      return run(happened);
    case trace::event_kind::skip_begin:
      return begin_skip(happened.time);
    case trace::event_kind::earlier_thread:
      return introduce(happened);
    case trace::event_kind::earlier_state:
      return carry_state(happened);
    case trace::event_kind::loss_begin:
      return begin_loss(happened);
    case trace::event_kind::loss_end:
      losses_.end(happened.worker);
      return;
    default:
      return;
  }
}

void turn_tracks::finish(std::uint64_t end_time) {
  for (const auto& [worker, open] : turns_) end_turn(worker, end_time, "the recording ended");
  for (auto each = threads_.begin(); each != threads_.end(); ++each) {
    mark(each.value().readied_by, false);
    write_state(each->first, each->second, end_time);
  }
  runnable_.finish();
  live_.finish();
}

// A loss takes effect on each thread when it is next heard of, so that it costs nothing for the others.
turn_tracks::thread_state& turn_tracks::state_of(trace::thread_id id) {
  thread_state& thread = threads_[id];
  if (thread.losses != losses_.losses() || losses_.losing()) mark(thread.readied_by, false);
  return thread;
}

void turn_tracks::spawn(const trace::event& happened) {
  thread_state& thread = state_of(happened.thread);
  thread.origin = {happened.name, happened.site};
  thread.worker = happened.worker;
  if ((happened.detail & trace::spawned_kernel_thread) != 0)
    return enter(happened.thread, thread, happened.time, phase::running);
  if (!std::exchange(thread.is_counted_live, true)) live_.set(happened.time, live_.value() + 1);
  thread.readied_by = happened;
  enter(happened.thread, thread, happened.time, phase::runnable);
}

void turn_tracks::introduce(const trace::event& told) {
  thread_state& thread = state_of(told.thread);
  thread.origin = {told.name, told.site};
  if (!std::exchange(thread.is_counted_live, true)) live_.set(told.time, live_.value() + 1);
}

void turn_tracks::carry_state(const trace::event& told) {
  const trace::reason why = trace::earlier_reason(told);
  if (why == trace::reason::none) return run({.time = told.time, .worker = told.worker, .other = told.thread});
  thread_state& thread = state_of(told.thread);
  enter(told.thread, thread, told.time, trace::is_wait(why) ? phase::waiting : phase::runnable);
  thread.worker = told.worker;
  thread.waits_in = why;
  thread.waits_at = told.site;
}

// Any thread may end in it, and those that matter afterwards are told of again.
void turn_tracks::begin_skip(std::uint64_t time) {
  for (const auto& [worker, open] : turns_) end_turn(worker, time, "not recorded");
  for (auto each = threads_.begin(); each != threads_.end(); ++each) {
    mark(each.value().readied_by, false);
    write_state(each->first, each->second, time);
  }
  analysis::forget(threads_);
  runnable_.set(time, 0);
  live_.set(time, 0);
}

void turn_tracks::wake(const trace::event& happened) {
  thread_state& thread = state_of(happened.thread);
  mark(thread.readied_by, false);
  thread.readied_by = happened;
  // It may come just before the switch that starts its wait.
  if (thread.doing != phase::running) enter(happened.thread, thread, happened.time, phase::runnable);
}

void turn_tracks::leave(const trace::event& happened) {
  const auto why = static_cast<trace::reason>(happened.detail);
  if (turns_[happened.worker].thread == happened.thread) {
    end_turn(happened.worker, happened.time, trace::to_string(why), happened);
  } else {
    end_turn(happened.worker, happened.time, "unknown");
  }
  if (happened.thread == trace::no_thread) return;

  thread_state& thread = state_of(happened.thread);
  if (why == trace::reason::exit) {
    mark(thread.readied_by, false);
    enter(happened.thread, thread, happened.time, phase::unknown);
    if (thread.is_counted_live) live_.set(happened.time, live_.value() - 1);
    threads_.erase(happened.thread);
    return;
  }
  const bool waits = trace::is_wait(why) && !thread.readied_by;
  enter(happened.thread, thread, happened.time, waits ? phase::waiting : phase::runnable);
  thread.waits_in = why;
  thread.waits_at = happened.site;
}

void turn_tracks::run(const trace::event& happened) {
  if (happened.other == trace::no_thread) return;
  thread_state& thread = state_of(happened.other);
  enter(happened.other, thread, happened.time, phase::running);
  thread.worker = happened.worker;
  if (happened.worker != trace::no_worker) {
    turns_[happened.worker] = {happened.other, thread.origin, happened.time, std::exchange(thread.readied_by, {})};
    return;
  }
  // Kernel threads run side by side, so their one track has a mark in place of a turn.
  const bool is_shown = page_.shown.holds(happened.time);
  const flow_id flow = mark(thread.readied_by, is_shown);
  if (is_shown)
    page_.packets.instant(page_.worker(trace::no_worker).turns.id(), happened.time, "goes on",
                          {{"thread", happened.other}}, {.arriving = flow});
}

void turn_tracks::begin_loss(const trace::event& happened) {
  end_turn(happened.worker, happened.time, "events were lost");
  losses_.begin(happened.worker);
  runnable_.set(happened.time, 0);
}

void turn_tracks::enter(trace::thread_id id, thread_state& thread, std::uint64_t time, phase doing) {
  write_state(id, thread, time);
  if (thread.doing == phase::runnable && thread.losses == losses_.losses()) runnable_.set(time, runnable_.value() - 1);
  if (doing == phase::runnable) runnable_.set(time, runnable_.value() + 1);
  thread.doing = doing;
  thread.since = time;
  thread.losses = losses_.losses();
}

void turn_tracks::write_state(trace::thread_id id, const thread_state& thread, std::uint64_t end) {
  thread_tracks* const own = page_.own_tracks(id);
  if (own == nullptr || thread.doing == phase::unknown || thread.since == end) return;
  const argument doubt{"doubt", thread.losses == losses_.losses() ? "" : "events were lost meanwhile"};
  if (thread.doing == phase::runnable) {
    page_.slice(own->states, thread.since, end, "runnable", {doubt});
  } else if (thread.doing == phase::waiting) {
    page_.slice(own->states, thread.since, end, std::string{"waiting: "}.append(trace::to_string(thread.waits_in)),
                {{"at", page_.words.stack(thread.waits_at)}, doubt});
  } else {
    const bool is_on_worker = thread.worker != trace::no_worker;
    page_.slice(own->states, thread.since, end, is_on_worker ? "running" : "outside ldb",
                {{"worker", thread.worker, is_on_worker}, doubt});
  }
}

void turn_tracks::end_turn(std::uint16_t worker, std::uint64_t time, std::string_view why, const trace::event& ending) {
  turn ended = std::exchange(turns_[worker], {});
  if (ended.thread == trace::no_thread) return;
  const std::optional<window> part = page_.shown.clip(ended.start, time);
  const argument queued{"queued_ns", ended.readied_by ? ended.start - ended.readied_by->time : 0,
                        ended.readied_by.has_value()};
  const flow_id flow = mark(ended.readied_by, part.has_value());
  if (!part) return;

  const track_id track = page_.worker(worker).turns.id();
  page_.packets.begin(track, part->from, page_.words.thread(ended.origin),
                      {{"thread", ended.thread},
                       queued,
                       {"end", why},
                       {"at", page_.words.stack(ending.site)},
                       {"waits_for", page_.words.name(ending.name)}},
                      {.arriving = flow});
  page_.packets.end(track, part->to);
}

// Writes the spawn or the wake, if there is one, and forgets it.
flow_id turn_tracks::mark(std::optional<trace::event>& readied_by, bool with_flow) {
  const std::optional<trace::event> cause = std::exchange(readied_by, std::nullopt);
  if (!cause || !page_.shown.holds(cause->time)) return no_flow;
  const flow_id flow = with_flow ? ++last_flow_ : no_flow;
  const bool is_wake = cause->kind == trace::event_kind::wake;
  page_.packets.instant(page_.worker(cause->worker).turns.id(), cause->time, is_wake ? "wake" : "spawn",
                        {{"thread", cause->thread},
                         {"by", cause->other, cause->other != trace::no_thread},
                         {"at", page_.words.stack(cause->site)},
                         {"outcome", is_wake ? outcome_text(*cause) : ""},
                         {"late_ns", cause->object, is_wake && cause->object != 0}},
                        {.leaving = flow});
  return flow;
}

}  // namespace ldb::exporting::perfetto
