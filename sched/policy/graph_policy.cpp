#include "sched/policy/graph_policy.hpp"

#include <algorithm>
#include <mutex>
#include <new>

namespace ldb::detail {
namespace {

using trace::resource;

constexpr std::int64_t steering_from_percent = 75;
constexpr std::int64_t steering_until_percent = 65;

constexpr std::int64_t fair_part_of_a_need = 8;  // its reciprocal
constexpr std::int64_t dismissal_pause_per_thread =
    microsecond;  // so that looking through them takes little of the time

bool is_above(std::int64_t percent, resource which, const resource_reading& seen) noexcept {
  return seen.limit[which] != 0 && 100 * seen.use[which] >= percent * seen.limit[which];
}

}  // namespace

bool graph_policy::steers(const resource_reading& seen) noexcept {
  const bool was_steering = is_steering_.load(relaxed);
  const std::int64_t percent = was_steering ? steering_until_percent : steering_from_percent;
  const bool is_scarce = is_above(percent, resource::memory, seen) || is_above(percent, resource::descriptors, seen);
  if (is_scarce != was_steering) is_steering_.store(is_scarce, relaxed);
  return is_scarce || held_.load(relaxed) != 0;
}

gate::level graph_policy::level_of(resource which, const resource_reading& seen) const noexcept {
  const auto set_aside = static_cast<std::int64_t>(static_cast<std::uint64_t>(promised_[which]) -
                                                   static_cast<std::uint64_t>(seen.settled[which]));
  return {seen.use[which] + set_aside, seen.limit[which], awaited_[which].load(relaxed)};
}

void graph_policy::learn(const passage& seen) noexcept {
  forecasts_.learn(seen);
  for (const resource each : trace::all_resources)
    if (seen.awaited_change[each] != 0) awaited_[each].fetch_add(seen.awaited_change[each], relaxed);
}

rank graph_policy::rank_of(const candidate& next, resource which) const noexcept {
  const forecast expected = forecasts_.of(next.node, which);
  if (expected.ends_lower) return rank::finishing;
  return next.holds[which] > expected.need / fair_part_of_a_need ? rank::under_way : rank::beginning;
}

void graph_policy::promise(candidate& next, resource which, std::int64_t need) noexcept {
  next.promised[which] += need;
  __builtin_add_overflow(promised_[which], need, &promised_[which]);
}

void graph_policy::settle(const trace::amounts& promised) noexcept {
  for (const resource each : trace::all_resources)
    if (promised[each] != 0) settled_[each].fetch_add(promised[each], detail::release);
}

trace::amounts graph_policy::settled() const noexcept {
  return {settled_.memory.load(acquire), settled_.descriptors.load(acquire)};
}

resource graph_policy::first_objection(candidate& next, resource after, const resource_reading& seen) noexcept {
  for (const resource each : trace::all_resources) {
    const std::int64_t need = forecasts_.of(next.node, each).need;
    if (each <= after || need == 0 || seen.limit[each] == 0) continue;
    if (!gates_[each].admits_at_once(rank_of(next, each), need, level_of(each, seen))) return each;
    promise(next, each, need);
  }
  return resource::none;
}

verdict graph_policy::judge(candidate& next, const resource_reading& seen) noexcept {
  if (has_given_up_.load(relaxed) || !forecasts_.knows(next.node)) return {};
  bool acquires = false;
  bool releases = false;
  for (const resource each : trace::all_resources) {
    const forecast expected = forecasts_.of(next.node, each);
    // Fork and join needs least when it runs depth-first.
    const bool goes_deeper = next.is_joined && rank_of(next, each) != rank::beginning;
    acquires |= expected.need != 0 && seen.limit[each] != 0 && !goes_deeper;
    releases |= expected.releases && is_above(steering_until_percent, each, seen);
  }
  if (!acquires)
    return {held_.load(relaxed) != 0 && !releases && !next.is_joined ? verdict::kind::give_way : verdict::kind::run};

  const std::lock_guard lock{lock_};
  const resource scarce = first_objection(next, resource::none, seen);
  return {scarce == resource::none ? verdict::kind::run : verdict::kind::hold, scarce};
}

bool graph_policy::add_to_gate(const candidate& held, resource scarce, const resource_reading& seen) noexcept try {
  gates_[scarce].hold(rank_of(held, scarce), {held, forecasts_.of(held.node, scarce).need}, level_of(scarce, seen));
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

bool graph_policy::hold(const candidate& held, resource scarce, const resource_reading& seen) noexcept {
  const std::lock_guard lock{lock_};
  if (!add_to_gate(held, scarce, seen)) return false;
  // It may have been cancelled since `seen`, and looked for in vain.
  if (static_cast<std::int32_t>(cancellations_ - seen.cancellations) > 0) cancellations_ = seen.cancellations;
  add_as_owner(held_, 1);
  holds_.fetch_add(1, relaxed);
  return true;
}

void graph_policy::dismiss_cancelled(const situation& around) noexcept {
  if (around.reading.cancellations == cancellations_ || around.now < next_dismissal_) return;
  cancellations_ = around.reading.cancellations;
  next_dismissal_ = around.now + static_cast<std::int64_t>(held_.load(relaxed)) * dismissal_pause_per_thread;
  for (const resource each : trace::all_resources) gates_[each].dismiss_cancelled(around);
}

std::size_t graph_policy::release(std::span<candidate> released, const situation& around) noexcept {
  if (held_.load(relaxed) == 0) return 0;
  const bool has_given_up = has_given_up_.load(relaxed);
  const std::lock_guard lock{lock_};
  dismiss_cancelled(around);
  std::size_t count = 0;
  for (const resource each : trace::all_resources) {
    while (count < released.size()) {
      std::optional<gate::entrant> next =
          has_given_up ? gates_[each].take_any() : gates_[each].admit_next(level_of(each, around.reading), around);
      if (!next) break;
      promise(next->who, each, next->need);
      const bool goes_now = has_given_up || (around.is_cancelled != nullptr && around.is_cancelled(next->who.thread));
      const resource scarce = goes_now ? resource::none : first_objection(next->who, each, around.reading);
      if (scarce != resource::none && add_to_gate(next->who, scarce, around.reading)) continue;
      released[count++] = next->who;
      add_as_owner(held_, -1);
      held_ns_.fetch_add(static_cast<std::uint64_t>(std::max<std::int64_t>(around.now - next->who.held_since, 0)),
                         relaxed);
    }
  }
  return count;
}

resource graph_policy::objects_to_accept(const situation& around) noexcept {
  if (has_given_up_.load(relaxed) || !steers(around.reading)) return resource::none;
  const std::lock_guard lock{lock_};
  for (const resource each : trace::all_resources)
    if (!gates_[each].admits_accept(level_of(each, around.reading), around)) return each;
  return resource::none;
}

void graph_policy::note_held_accept(std::int64_t nanoseconds) noexcept {
  holds_.fetch_add(1, relaxed);
  held_ns_.fetch_add(static_cast<std::uint64_t>(nanoseconds), relaxed);
}

holding_figures graph_policy::figures() const noexcept {
  return {held_.load(relaxed), holds_.load(relaxed), held_ns_.load(relaxed)};
}

}  // namespace ldb::detail
