#include "profiler/analysis/tail/attribution.hpp"

#include <algorithm>
#include <utility>

#include "profiler/analysis/apportion.hpp"

namespace ldb::analysis {
namespace {

// A deadlock that a timeout broke is a chain without an end.
constexpr int max_links = 512;

}  // namespace

std::size_t attribution::claim::hash() const noexcept {
  return hash_of({id, paired(static_cast<std::uint32_t>(on), other_worker) ^ reinterpret_cast<std::uintptr_t>(result),
                  reinterpret_cast<std::uintptr_t>(drain) ^ way.hash()});
}

void attribution::add(const finished_request& request, tally& result, std::uint64_t from, std::uint64_t to) {
  const std::uint64_t weight = result.is_slow ? request.weight : 1;
  // While the process is stopped, it does not matter what a thread waits for.
  const auto for_each_part = [&](std::uint64_t start, std::uint64_t end, stance was, auto visit) {
    const claim current{.result = &result, .way = {was}};
    for_each_span(known_.stops, std::max(start, from), std::min(end, to),
                  [&](const span_set::span* stop, std::uint64_t first, std::uint64_t last) {
                    if (stop != nullptr) return pay(current, {activity::stopped}, {first, last, weight});
                    visit(current, demand{first, last, weight});
                  });
  };
  for_each_part(request.recorded_arrival(), request.begin, stance::unread, [&](const claim& current, demand span) {
    pass_on(current.onto(target::reader, request.first_thread), span);
  });

  const request_leg whole{leg_kind::handled, request.first_thread, request.handler_ns};
  std::uint64_t time = request.begin;
  for (const request_leg& leg : request.legs.empty() ? std::span{&whole, 1} : std::span{request.legs}) {
    const bool is_handed_on = leg.kind == leg_kind::suspended || leg.kind == leg_kind::taken_over;
    for_each_part(time, time + leg.duration_ns, is_handed_on ? stance::handed_on : stance::unknown,
                  [&](const claim& current, demand span) { add_leg(leg, time, current, span); });
    time += leg.duration_ns;
  }
}

void attribution::add_leg(const request_leg& leg, std::uint64_t leg_start, claim current, demand span) {
  switch (leg.kind) {
    case leg_kind::handled:
      return pass_on(current.onto(target::handler, leg.thread), span);
    case leg_kind::suspended:
      if (leg.thread == trace::no_thread) return pay(current, {activity::handed_on}, span);
      return pass_on(current.onto(target::server, leg.thread), span);
    case leg_kind::lost:
      return pay(current, {activity::lost_events}, span);
    case leg_kind::skipped:
      return pay(current, {activity::before_recording}, span);
    case leg_kind::taken_over:
      break;
  }
  // A thread that was spawned for the request has had it from its start. Any other may have been busy with other work.
  const thread_track* const taker = history_.thread(leg.thread);
  if (taker == nullptr || taker->identity.spawned < leg_start || taker->identity.parent == trace::no_thread)
    return pay_unexplained(current, span);
  pass_on(current.onto(target::handler, leg.thread), span);
}

void attribution::pass_on(const claim& next, demand span) {
  if (span.from < span.to) pending_[next].add(span);
}

void attribution::settle() {
  for (int link = 0; !pending_.empty(); ++link) {
    auto claims = std::exchange(pending_, {});
    for (auto each = claims.begin(); each != claims.end(); ++each)
      each.value().for_each([&](demand span) {
        if (link >= max_links) return pay(each->first, {activity::no_record}, span);
        follow(each->first, span);
      });
    follow_dependencies();
  }
  share_out_backlogs();
}

void attribution::follow(const claim& current, demand span) {
  if (current.on == target::lock) return follow_lock(current, span);
  if (current.on == target::worker || current.on == target::pinned_worker) return follow_worker(current, span);
  follow_thread(current, span);
}

void attribution::pay(const claim& current, charge on, demand span, trace::thread_id thread) {
  on.way = current.way;
  add_to(current.result->charges[on], span.total_ns());
  if (current.result->keeps_pieces) current.result->pieces.push_back({span.from, span.to, on, thread});
}

void attribution::pay_ordinary(const claim& current, const charge& on, demand span) {
  if (current.drain != nullptr) return pay_backlog(current, span);
  pay(current, on, span);
}

void attribution::pay_unexplained(const claim& current, demand span, activity what) {
  pay(current, {what == activity::no_record ? known_.unknown : what}, span);
}

void attribution::pay_backlog(const claim& current, demand span) {
  add_to(backlogs_[current.onto(target::handler, 0)], span.total_ns());
  if (!current.result->keeps_pieces) return;
  const std::vector<episode::part>& parts = study(current, *current.drain).parts;
  charge on{activity::behind_turns};
  if (!parts.empty()) {
    on = std::ranges::max_element(parts, {}, &episode::part::time_ns)->on;
    on.backlog = true;
  }
  on.way = {current.way.request_was, current.way.victim, {}, on.way.lock};
  current.result->pieces.push_back({span.from, span.to, on, current.drain->thread});
}

// A backlog is divided as the stall that built it was.
void attribution::share_out_backlogs() {
  for (const auto& [current, total_ns] : backlogs_) {
    const std::vector<episode::part>& parts = study(current, *current.drain).parts;
    const route way{current.way.request_was, current.way.victim};
    if (parts.empty()) add_to(current.result->charges[{.what = activity::behind_turns, .way = way}], total_ns);
    apportion(total_ns, parts, &episode::part::time_ns,
              [&, &owed = current](const episode::part& part, std::uint64_t share_ns) {
                charge on = part.on;
                on.backlog = true;
                on.way = {way.request_was, way.victim, {}, part.on.way.lock};
                add_to(owed.result->charges[on], share_ns);
              });
  }
  backlogs_.clear();
}

const episode& attribution::study(const claim& current, const stall& cause) {
  const bool is_same = last_studied_ != nullptr && cause.start == last_stall_.start && cause.end == last_stall_.end &&
                       cause.thread == last_stall_.thread && cause.what == last_stall_.what;
  if (is_same) return *last_studied_;
  const episode& found = known_.episodes.study(cause, current.result->is_slow, history_, known_.code, known_.stops);
  last_stall_ = cause;
  last_studied_ = current.result->is_slow ? &found : nullptr;
  return found;
}

}  // namespace ldb::analysis
