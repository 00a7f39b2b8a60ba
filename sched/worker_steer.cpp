// While the policy steers, every switch goes through the worker's loop, which asks it about each thread. So the path
// from thread to thread has nothing to test while nothing is scarce.
//
// 1. A thread that the policy holds is runnable, and in no queue. Its wait is over, so no waker will touch it.
// 2. A worker neither stops steering nor rests for long while any thread is held. So someone always asks to release it.
#include <array>
#include <new>

#include "profiler/recorder/dictionary.hpp"
#include "sched/park.hpp"
#include "sched/scheduler.hpp"
#include "stacks/frame_walk.hpp"

namespace ldb::detail {
namespace {

constexpr std::size_t most_released_at_once = 32;
constexpr std::uint64_t switches_between_recounts = 256;

// One that was cancelled or timed out is on its way to release what it has, and someone may be waiting for that.
bool ended_its_wait_as_planned(const thread_record& thread, trace::reason why) noexcept {
  if (thread.slot.cancel_requested()) return false;
  const bool has_outcome = trace::is_wait(why) && why != trace::reason::sleep && why != trace::reason::join;
  return !has_outcome || thread.slot.last_outcome() == outcome::woken;
}

}  // namespace

void worker::consult_policy(instant now) noexcept {
  const std::uint64_t switches = counters_.switches.load(relaxed);
  if (switches - switches_at_recount_ >= switches_between_recounts) {
    switches_at_recount_ = switches;
    gauge::recount_descriptors_if_due(now);
  }
  const resource_reading seen = scheduler_.resources().read();
  gauge::note_peak(seen);
  if (const bool steers = scheduler_.steering().steers(seen); steers != std::exchange(steers_, steers))
    gauge::note_steering(steers ? 1 : -1);
  observer_.watch_closely(steers_, seen);
  const bool lacks_memory =
      steers_ && scheduler_.size() > 1 && seen.limit.memory != 0 && seen.use.memory >= seen.limit.memory / 2;
  if (std::exchange(lacks_memory_, lacks_memory) != lacks_memory) scheduler_.resources().make_heap_frugal(lacks_memory);
}

resource_reading worker::read_for_policy() const noexcept {
  const trace::amounts settled = scheduler_.steering().settled();
  resource_reading seen = scheduler_.resources().read();
  seen.settled = settled;
  return seen;
}

situation worker::situation_at(instant now) noexcept {
  return {read_for_policy(), now, queue_.has_threads() ? laps_.all_ran_since() : now,
          [](const thread_record* thread) { return thread->slot.cancel_requested(); }};
}

void worker::release_held(instant now) noexcept {
  if (scheduler_.steering().figures().threads == 0) return;
  std::array<candidate, most_released_at_once> room;
  for (const candidate& each : std::span{room}.first(scheduler_.steering().release(room, situation_at(now)))) {
    thread_record& thread = *each.thread;
    graph_cursor& cursor = *cursor_of(thread);
    cursor.promised = each.promised;
    cursor.held_us = static_cast<std::uint32_t>(std::max<std::int64_t>(now - each.held_since, 0) / microsecond);
    cursor.is_admitted = true;
    record_holding(thread, trace::resource::none);
    if (stays_with(this, thread)) enqueue(thread);
  }
}

void worker::record_holding(const thread_record& thread, trace::resource scarce) noexcept {
  if (observer_.records())
    observer_.record(
        {.kind = trace::event_kind::held_back, .detail = static_cast<std::uint8_t>(scarce), .thread = thread.id});
}

// Most threads blocked while the graph was only sampled. Their nodes are read off their stacks. False without memory.
bool worker::find_node(thread_record& thread) noexcept {
  if (thread.tracked) return true;
  if (thread.state == nullptr && thread.notes == nullptr) thread.notes = new (std::nothrow) thread_notes;
  graph_cursor* const cursor = cursor_of(thread);
  if (cursor == nullptr) return false;

  std::array<std::uintptr_t, dictionary::max_chain_frames> addresses{
      reinterpret_cast<std::uintptr_t>(thread.spawn_site)};
  std::size_t frames = 1;
  trace::reason why = trace::reason::start;
  if (thread.state != nullptr) {
    frames = walk_parked_frames(thread.state->stack, thread.context, addresses);
    why = thread.waits_in.load(relaxed);
    if (why == trace::reason::none) why = trace::reason::yield;
    cursor->stack_units = stack_units_of(parked_frame_bytes(thread.state->stack, thread.context));
  }
  cursor->begin({dictionary::of_process().chain(std::span{addresses}.first(frames)), why}, 1, observer_.now());
  thread.tracked = true;
  return true;
}

// Gives the thread to run now, if any.
[[gnu::noinline]] thread_record* worker::steer(thread_record& next, bool is_successor) noexcept {
  const instant now = last_upkeep_.load(relaxed);
  laps_.count_turn(queue_.length(), now);
  if (!find_node(next)) return &next;
  const resource_reading seen =
      read_for_policy();  // before the look for a cancellation, so that hold() can tell of a later one
  graph_cursor& cursor = *cursor_of(next);
  if (next.state == nullptr && is_successor) cursor.holds = joiner_holds_;
  if (cursor.is_admitted || !can_wait_at(cursor.node.why, next.locks_held) ||
      !ended_its_wait_as_planned(next, cursor.node.why))
    return &next;

  policy& steering = scheduler_.steering();
  candidate asked{&next, cursor.node.site, {cursor.holds.memory, cursor.holds.descriptors}, cursor.promised,
                  now,   is_successor};
  const verdict answer = steering.judge(asked, seen);
  cursor.promised = asked.promised;
  if (answer.what == verdict::kind::give_way && queue_.has_threads()) {
    cursor.is_admitted = true;  // the next time round
    enqueue(next);
    return nullptr;
  }
  if (answer.what != verdict::kind::hold) return &next;

  record_holding(next, answer.scarce);  // first, for another worker may release it at once
  if (steering.hold(asked, answer.scarce, seen)) return nullptr;
  record_holding(next, trace::resource::none);
  return &next;
}

}  // namespace ldb::detail
