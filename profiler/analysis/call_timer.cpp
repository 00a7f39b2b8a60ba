#include "profiler/analysis/call_timer.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace ldb::analysis {
namespace {

using trace::event;
using trace::event_kind;

// The kernel tells of records that it dropped only once its ring has room again, which is some drains later.
constexpr std::uint64_t reach_of_kernel_loss_ns = 250'000'000;

time_split operator-(const time_split& later, const time_split& earlier) {
  return {later.running_ns - earlier.running_ns, later.blocked_ns - earlier.blocked_ns,
          later.waiting_ns - earlier.waiting_ns, later.unknown_ns - earlier.unknown_ns};
}

}  // namespace

time_split& time_split::operator+=(const time_split& more) noexcept {
  add_to(running_ns, more.running_ns);
  add_to(blocked_ns, more.blocked_ns);
  add_to(waiting_ns, more.waiting_ns);
  add_to(unknown_ns, more.unknown_ns);
  return *this;
}

std::uint64_t time_split::total_ns() const noexcept {
  std::uint64_t sum = 0;
  for (const std::uint64_t part : {running_ns, blocked_ns, waiting_ns, unknown_ns}) add_to(sum, part);
  return sum;
}

void call_timer::collect(const event& happened) {
  generations_.add(happened);
  switch (happened.kind) {
    case event_kind::call:
    case event_kind::open_call:
      wanted_.push_back({happened.thread, std::min(happened.object, happened.time), 1,
                         (happened.detail & trace::generation_of_worker) != 0, happened.kind == event_kind::open_call});
      return;
    case event_kind::worker_delay:
      return delays_.add(happened.worker, happened.object, happened.time, happened.other);
    case event_kind::details_lost:
      if (static_cast<trace::detail_kind>(happened.detail) == trace::detail_kind::kernel_switches)
        blind_.add(happened.time - std::min(happened.time, reach_of_kernel_loss_ns), happened.time);
      return;
    case event_kind::skip_begin:
      skip_start_ = happened.time;
      return;
    case event_kind::skip_end:
      return blind_.add(std::min(skip_start_, happened.time), happened.time);
    case event_kind::loss_begin:
      if (!losses_.losing()) loss_start_ = happened.time;
      losses_.begin(happened.worker);
      return;
    case event_kind::loss_end:
      if (losses_.end(happened.worker) && !losses_.losing()) blind_.add(loss_start_, happened.time);
      return;
    default:
      return;
  }
}

void call_timer::start_second_pass() {
  if (losses_.losing()) blind_.add(loss_start_, never);
  const auto key = [](const wanted_birth& each) { return std::tie(each.thread, each.generation); };
  std::ranges::sort(wanted_, {}, key);

  std::size_t kept = 0;
  for (const wanted_birth& each : wanted_) {
    if (kept > 0 && key(wanted_[kept - 1]) == key(each)) {
      ++wanted_[kept - 1].uses;
      wanted_[kept - 1].was_seen_open |= each.was_seen_open;
      continue;
    }
    threads_.try_emplace(each.thread, thread_state{.next_birth = kept}).first->second.end_birth = kept + 1;
    wanted_[kept++] = each;
  }
  wanted_.resize(kept);
}

std::optional<timed_call> call_timer::replay(const event& happened) {
  if (happened.kind == event_kind::call || happened.kind == event_kind::open_call) return time_call(happened);
  if (happened.kind == event_kind::context_switch) context_switch(happened);
  if (happened.kind == event_kind::wake) wake(happened);
  if (happened.kind == event_kind::skip_begin) forget(running_);
  if (happened.kind == event_kind::worker_off || happened.kind == event_kind::worker_on) kernel_switch(happened);
  return std::nullopt;
}

// Places the births whose intervals are over by now. Null for a thread that has no call to come.
call_timer::thread_state* call_timer::catch_up(trace::thread_id id, std::uint64_t now, bool begins_generation) {
  const auto found = threads_.find(id);
  if (found == threads_.end()) return nullptr;
  thread_state& thread = found->second;
  if (mark& last = thread.marks.back(); now > 0 && blind_.touching(last.time, now - 1) != nullptr) {
    last.doing = phase::unknown;
    thread.woken_early = false;
  }
  for (; thread.next_birth < thread.end_birth && wanted_[thread.next_birth].generation < now; ++thread.next_birth) {
    const wanted_birth& wanted = wanted_[thread.next_birth];
    const std::uint64_t next = generations_.next_after(wanted.generation);
    if (next > now && !begins_generation) break;
    place(thread, wanted, std::min(next, now));
  }
  return &thread;
}

void call_timer::place(thread_state& thread, const wanted_birth& wanted, std::uint64_t latest) const {
  const auto mark_at = [&](std::uint64_t time) -> const mark& {
    const auto after = std::ranges::upper_bound(thread.marks, time, {}, &mark::time);
    return after == thread.marks.begin() ? *after : after[-1];
  };
  // No call begins while its worker is off the CPU.
  if (const mark& then = mark_at(latest); then.doing == phase::preempted || then.doing == phase::in_kernel)
    latest = std::clamp(then.time, wanted.generation, latest);
  const birth began = generations_.estimate(wanted.generation, latest, wanted.by_worker);
  thread.births[wanted.generation] = {began, clock_at(mark_at(began.estimate), began.estimate), wanted.uses,
                                      wanted.was_seen_open};
}

void call_timer::enter(thread_state& thread, std::uint64_t now, phase doing, std::uint16_t worker) const {
  const mark next{now, doing, worker, clock_at(thread.marks.back(), now)};
  if (thread.next_birth == thread.end_birth || wanted_[thread.next_birth].generation >= now) thread.marks.clear();
  thread.marks.push_back(next);
}

time_split call_timer::clock_at(const mark& last, std::uint64_t time) const {
  time_split clock = last.clock;
  const std::uint64_t passed = time - std::min(time, last.time);
  if (last.doing == phase::unknown) clock.unknown_ns += passed;
  if (last.doing == phase::blocked || last.doing == phase::in_kernel) clock.blocked_ns += passed;
  if (last.doing == phase::runnable || last.doing == phase::preempted) clock.waiting_ns += passed;
  if (last.doing == phase::running) {
    const std::uint64_t delay = delays_.between(last.worker, last.time, time);
    clock.waiting_ns += delay;
    clock.running_ns += passed - delay;
  }
  return clock;
}

// Nothing says whether a plain kernel thread is running or asleep in a system call, so its clock stays unknown.
void call_timer::context_switch(const event& happened) {
  if (happened.worker == trace::no_worker) return;
  running_[happened.worker] = happened.other;
  if (thread_state* const left =
          happened.thread != trace::no_thread ? catch_up(happened.thread, happened.time, true) : nullptr) {
    const bool waits = trace::is_wait(static_cast<trace::reason>(happened.detail)) && !left->woken_early;
    enter(*left, happened.time, waits ? phase::blocked : phase::runnable, trace::no_worker);
  }
  if (happened.other == trace::no_thread) return;
  if (thread_state* const entered = catch_up(happened.other, happened.time, false)) {
    // A loss just before its wait may have taken an early wake.
    if (mark& last = entered->marks.back(); last.doing == phase::blocked) last.doing = phase::unknown;
    entered->woken_early = false;
    enter(*entered, happened.time, phase::running, happened.worker);
  }
}

void call_timer::wake(const event& happened) {
  thread_state* const thread = catch_up(happened.thread, happened.time, false);
  if (thread == nullptr) return;
  if (const mark& last = thread->marks.back(); last.doing == phase::blocked) {
    // From the moment that its timer was due, a thread is waiting for a worker.
    const std::uint64_t late_ns = std::min(happened.object, happened.time - last.time);
    enter(*thread, happened.time - late_ns, phase::runnable, trace::no_worker);
  } else {
    thread->woken_early = true;
  }
}

void call_timer::kernel_switch(const event& happened) {
  const trace::thread_id id = running_[happened.worker];
  thread_state* const thread = id != trace::no_thread ? catch_up(id, happened.time, false) : nullptr;
  if (thread == nullptr) return;
  if (const mark& last = thread->marks.back(); last.doing == phase::unknown || last.worker != happened.worker) return;
  const phase off = happened.detail != 0 ? phase::preempted : phase::in_kernel;
  enter(*thread, happened.time, happened.kind == event_kind::worker_on ? phase::running : off, happened.worker);
}

std::optional<timed_call> call_timer::time_call(const event& happened) {
  const bool returns = happened.kind == event_kind::call;
  thread_state* const thread = catch_up(happened.thread, happened.time, returns);
  if (thread == nullptr) return std::nullopt;
  const bool is_on_worker = happened.worker != trace::no_worker;
  if (returns && is_on_worker) {
    running_[happened.worker] = happened.thread;
    enter(*thread, happened.time, phase::running, happened.worker);
  }

  const auto found = thread->births.find(happened.object);
  if (found == thread->births.end())  // its generation is not yet over
    return timed_call{.began = {happened.time, happened.time}, .split = {}, .is_uncertain = true};
  const known_birth& known = found->second;
  timed_call call{.began = known.began, .split = {}, .was_seen_open = known.was_seen_open};
  if (returns) {
    call.duration_ns = happened.time - known.began.estimate;
    call.split = is_on_worker ? thread->marks.back().clock - known.clock : time_split{.unknown_ns = call.duration_ns};
  } else {
    call.duration_ns = std::max(generations_.earliest_sighting(happened.time), known.began.latest) - known.began.latest;
  }
  call.is_uncertain =
      (known.began.is_in_gap || !returns) && call.duration_ns < std::max<std::uint64_t>(known.began.tick_ns, 1);
  if (--found->second.uses == 0) thread->births.erase(found);
  if (thread->births.empty() && thread->next_birth == thread->end_birth) threads_.erase(happened.thread);
  return call;
}

}  // namespace ldb::analysis
