#include "sched/policy/gate.hpp"

#include <algorithm>
#include <new>

namespace ldb::detail {
namespace {

constexpr double accept_ceiling = 0.85;
constexpr std::int64_t connections_per_reserved_descriptor = 8;
constexpr std::array rank_ceilings{0.90, 0.94, 0.98};

// A thread that needs more would otherwise fit nowhere, even alone.
constexpr double largest_counted_need = 0.25;

constexpr std::uint64_t low_rank_stride = 64;
constexpr std::uint64_t accept_stride = 8;
constexpr std::int64_t accept_retry_time = 20 * millisecond;  // accept() asks again well within this

// At a hard limit, waiting is better than failing, but not for ever. The ranks stay apart there too.
constexpr double highest_ceiling_at_hard_limit = 0.99;
constexpr double rank_distance_at_hard_limit = 0.25;  // of the usual one
constexpr std::int64_t most_unforeseen = 16;          // each worker may be running a node that is not yet known
constexpr std::int64_t patience_at_hard_limit = 5000 * millisecond;

double share(std::int64_t amount, gate::level seen) noexcept {
  return static_cast<double>(amount) / static_cast<double>(std::max<std::int64_t>(seen.limit, 1));
}

double counted_share(std::int64_t need, gate::level seen) noexcept {
  return std::min(share(need, seen), largest_counted_need);
}

double ceiling_of(rank its) noexcept { return rank_ceilings[static_cast<std::size_t>(its)]; }

}  // namespace

gate::turn gate::turn_after(instant now, std::uint64_t stride) const noexcept {
  return {admissions_ + stride, now + slack::patience};
}

bool gate::accept_waits(instant now) const noexcept {
  return accept_refused_at_ >= 0 && now - accept_refused_at_ < accept_retry_time;
}

bool gate::fits(double ceiling, std::int64_t need, level seen) const noexcept {
  const double highest = highest_ceiling_at_hard_limit - rank_distance_at_hard_limit * (rank_ceilings.back() - ceiling);
  ceiling += slack_.value();
  if (has_hard_limit_ && !ignores_hard_limit_) ceiling = std::min(ceiling, highest);
  const std::int64_t unforeseen = has_hard_limit_ ? std::min(most_unforeseen, seen.limit / 32) : 0;
  return seen.limit == 0 || share(seen.use + unforeseen, seen) + counted_share(need, seen) <= ceiling;
}

bool gate::admits_at_once(rank its, std::int64_t need, level seen) noexcept {
  if (lanes_.empty()) slack_.sink(share(seen.use, seen) - accept_ceiling);
  ignores_hard_limit_ &= share(seen.use, seen) > rank_ceilings.front();
  const bool has_precedence = !overdue_ && (lanes_.empty() || lanes_.rbegin()->first.first < its);
  if (!has_precedence || !fits(ceiling_of(its), need, seen)) return false;
  ++admissions_;
  return true;
}

void gate::hold(rank its, const entrant& added, level seen) {
  const instant now = added.who.held_since;
  if (is_idle(now)) slack_.note_first_waiter(share(seen.use, seen), now);
  if (lanes_.empty()) admitted_at_ = now;
  const lane_key key{its, added.who.node};
  if (const auto known = lanes_.find(key); known != lanes_.end()) return known->second.waiting.push_back(added);
  lanes_.emplace(key, lane{{added}, turn_after(now, low_rank_stride)});
}

std::optional<gate::entrant> gate::admit_next(level seen, const situation& around) noexcept {
  if (!dismissed_.empty()) return take_any();
  if (lanes_.empty()) return std::nullopt;

  // The first lane that is due, or else the highest rank's next.
  auto chosen = lanes_.end();
  overdue_.reset();
  for (const rank each : {rank::beginning, rank::under_way, rank::finishing}) {
    auto next = lanes_.upper_bound({each, served_[static_cast<std::size_t>(each)]});
    if (next == lanes_.end() || next->first.first != each) next = lanes_.lower_bound({each, 0});
    if (next == lanes_.end() || next->first.first != each) continue;
    chosen = next;
    if (each == rank::finishing || !is_due(next->second.next, around.now)) continue;
    overdue_ = each;
    break;
  }

  const double ceiling = ceiling_of(overdue_ ? rank::finishing : chosen->first.first);
  const std::int64_t need = chosen->second.waiting.front().need;
  if (!fits(ceiling, need, seen)) {
    consider_stall(ceiling, need, seen, around);
    ignores_hard_limit_ |= around.now - admitted_at_ >= patience_at_hard_limit;
    if (!fits(ceiling, need, seen)) return std::nullopt;
  }
  overdue_.reset();
  admitted_at_ = around.now;
  note_admission(need, seen, around.now);
  chosen->second.next = turn_after(around.now, low_rank_stride);
  return take_from(chosen);
}

void gate::dismiss_cancelled(const situation& around) noexcept {
  const auto moves_out = [&](const entrant& each) {
    try {
      if (!around.is_cancelled(each.who.thread)) return false;
      dismissed_.push_back(each);
      return true;
    } catch (const std::bad_alloc&) {
      return false;
    }
  };
  for (auto& [key, its] : lanes_) std::erase_if(its.waiting, moves_out);
  std::erase_if(lanes_, [](const auto& each) { return each.second.waiting.empty(); });
  overdue_.reset();
}

std::optional<gate::entrant> gate::take_any() noexcept {
  if (!dismissed_.empty()) {
    const entrant first = dismissed_.front();
    dismissed_.pop_front();
    return first;
  }
  overdue_.reset();
  return lanes_.empty() ? std::nullopt : std::optional{take_from(lanes_.begin())};
}

gate::entrant gate::take_from(lane_map::iterator chosen) noexcept {
  const entrant first = chosen->second.waiting.front();
  served_[static_cast<std::size_t>(chosen->first.first)] = chosen->first.second;
  chosen->second.waiting.pop_front();
  if (chosen->second.waiting.empty()) lanes_.erase(chosen);
  return first;
}

void gate::note_admission(std::int64_t need, level seen, instant now) noexcept {
  ++admissions_;
  slack_.note_admission(share(need, seen), share(seen.use, seen), now);
}

// Threads that are busy computing have not stalled, however long they take to come round.
void gate::consider_stall(double ceiling, std::int64_t need, level seen, const situation& around) noexcept {
  const double use = share(seen.use, seen);
  slack_.note_use(use, around.now);
  if (around.now - slack_.stalled_since() >= slack_.patience_with(share(seen.awaited, seen)) &&
      around.all_ran_since >= slack_.stalled_since())
    slack_.rise(use - ceiling, counted_share(need, seen), use, around.now);
}

// Connections that are idle now may soon need descriptors of their own. That is given up if the table has been full
// anyway, or if no one has wanted one for long: the program may be waiting for the last connections.
bool gate::is_in_reserve(level seen, const situation& around) noexcept {
  const resource_reading& reading = around.reading;
  const bool was_used = reading.opened_by_handlers > opened_by_handlers_;
  opened_by_handlers_ = std::max(opened_by_handlers_, reading.opened_by_handlers);
  const bool is_inside = seen.use + reading.own_descriptors / connections_per_reserved_descriptor >= seen.limit;
  if (was_used || !is_inside || !accept_waits(around.now)) reserve_used_at_ = around.now;
  is_reserve_waived_ = is_inside && (is_reserve_waived_ || reading.use.descriptors >= seen.limit ||
                                     around.now - reserve_used_at_ >= patience_at_hard_limit);
  return is_inside && !is_reserve_waived_;
}

bool gate::admits_accept(level seen, const situation& around) noexcept {
  const instant now = around.now;
  const std::int64_t need = has_hard_limit_ ? 1 : 0;  // a connection's memory is its handler's to ask for
  const double use = share(seen.use + need, seen);
  const bool was_waiting = accept_waits(now);
  const auto has_room = [&] { return seen.limit == 0 || (lanes_.empty() && use <= accept_ceiling + slack_.value()); };
  const bool is_barred = has_hard_limit_ && seen.limit != 0 && is_in_reserve(seen, around);

  if (lanes_.empty() && !was_waiting) slack_.sink(share(seen.use, seen) - accept_ceiling);
  if (lanes_.empty() && was_waiting && !has_room() && !is_barred) consider_stall(accept_ceiling, need, seen, around);
  if (!is_barred && (has_room() || (was_waiting && !lanes_.empty() && is_due(accept_turn_, now)))) {
    if (lanes_.empty()) note_admission(need, seen, now);
    accept_refused_at_ = -1;
    return true;
  }
  if (!was_waiting) accept_turn_ = turn_after(now, accept_stride);
  if (is_idle(now)) slack_.note_first_waiter(share(seen.use, seen), now);
  accept_refused_at_ = now;
  return false;
}

}  // namespace ldb::detail
