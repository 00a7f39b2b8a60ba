#include "sched/idle_workers.hpp"

#include <algorithm>
#include <mutex>

namespace ldb::detail {

// One of them may be the next to get work, and then the other still watches.
constexpr std::size_t max_watchers = 2;

// Each look of a spinner takes cache lines from its busy peers. One that finds a backlog calls the next helper.
constexpr std::size_t most_spinners = 4;

idle_workers::idle_workers(std::size_t workers, std::size_t cpus, std::size_t cpus_per_team)
    : teams_((std::min(workers, cpus) + cpus_per_team - 1) / cpus_per_team),
      seats_(workers),
      max_spinners_{std::min((cpus / 2 + teams_.size() - 1) / teams_.size(), most_spinners)} {
  for (std::size_t index = 0; index < teams_.size(); ++index) {
    team& each = teams_[index];
    const worker_index first = index * workers / teams_.size();
    const worker_index end = (index + 1) * workers / teams_.size();
    each.members = {first, end - first};
    each.count[busy] = each.members.count;
    each.resting.reserve(each.members.count);
    for (worker_index member = first; member < end; ++member) seats_[member].own = &each;
    if (teams_.size() > 1) each.next = &teams_[(index + 1) % teams_.size()];
  }
  for (const team& each : teams_) tell_next_team(each, 1);
}

std::optional<idle_workers::worker_index> idle_workers::become_busy(worker_index self) noexcept {
  team& own = *seats_[self].own;
  std::unique_lock lock{own.lock};
  const bool was_full = own.is_full();
  assign(self, busy);
  const bool fills = own.is_full() && !was_full;
  const std::optional<worker_index> watcher = own.count[watching] == 0 ? rouse(own) : std::nullopt;
  lock.unlock();

  if (sleeper_.load(relaxed) != nullptr) [[unlikely]]
    if (futex_signal* const sleeper = sleeper_.exchange(nullptr, acquire)) sleeper->give();
  return fills ? tell_next_team(own, 1) : watcher;
}

template <typename Decide>
bool idle_workers::become_idle(worker_index self, role next, Decide decide) noexcept {
  team& own = *seats_[self].own;
  std::unique_lock lock{own.lock};
  const bool was_full = own.is_full();
  assign(self, next);
  const bool decision = decide(own);
  lock.unlock();
  if (was_full) tell_next_team(own, -1);
  return decision;
}

bool idle_workers::may_spin(worker_index self) noexcept {
  return become_idle(self, searching, [&](const team& own) { return own.count[searching] <= max_spinners_; });
}

bool idle_workers::rest(worker_index self, bool recently_active) noexcept {
  return become_idle(self, sleeping, [&](const team& own) {
    const bool needed = (own.count[busy] > 0 || own.fillings > 0) && own.count[watching] == 0;
    const bool useful = recently_active && own.count[watching] < max_watchers && seats_.size() > 1;
    if (needed || useful) assign(self, watching);
    return needed || useful;
  });
}

// Only a filling names a worker.
std::optional<idle_workers::worker_index> idle_workers::tell_next_team(const team& changed, int filling) noexcept {
  if (changed.next == nullptr) return std::nullopt;
  team& next = *changed.next;
  const std::lock_guard lock{next.lock};
  next.fillings += filling;
  next.follows_full_team.store(next.fillings > 0, relaxed);
  return filling > 0 && next.count[watching] == 0 ? rouse(next) : std::nullopt;
}

std::optional<idle_workers::worker_index> idle_workers::call_helper(worker_index for_whom) noexcept {
  team* const own = seats_[for_whom].own;
  team* asked = own;
  while (!asked->could_help.load(relaxed)) {
    asked = asked->next;
    if (asked == nullptr || asked == own || !asked->follows_full_team.load(relaxed)) return std::nullopt;
  }
  const std::lock_guard lock{asked->lock};
  return rouse(*asked);
}

idle_workers::worker_range idle_workers::peers_of(worker_index self) const noexcept {
  const team& own = *seats_[self].own;
  return own.follows_full_team.load(relaxed) ? worker_range{0, seats_.size()} : own.members;
}

bool idle_workers::is_busy(worker_index which) noexcept {
  const std::lock_guard lock{seats_[which].own->lock};
  return seats_[which].now == busy;
}

// A worker that becomes busy after the look at its team sees the sleeper, for it takes the same lock first.
bool idle_workers::signal_at_next_work(futex_signal& sleeper) noexcept {
  sleeper_.store(&sleeper, release);
  const bool is_any_busy = std::ranges::any_of(teams_, [](team& each) {
    const std::lock_guard lock{each.lock};
    return each.count[busy] > 0;
  });
  if (is_any_busy) sleeper_.store(nullptr, relaxed);
  return !is_any_busy;
}

std::optional<idle_workers::worker_index> idle_workers::rouse(team& within) noexcept {
  if (!within.could_help.load(relaxed)) return std::nullopt;
  const worker_index chosen = within.resting.back();
  assign(chosen, searching);
  return chosen;
}

void idle_workers::assign(worker_index worker, role next) noexcept {
  seat& taken = seats_[worker];
  team& own = *taken.own;
  const bool rested = taken.now >= watching;
  if (rested && next < watching) {
    seats_[own.resting.back()].place = taken.place;
    own.resting[taken.place] = own.resting.back();
    own.resting.pop_back();
  } else if (!rested && next >= watching) {
    taken.place = own.resting.size();
    own.resting.push_back(worker);
  }
  --own.count[taken.now];
  ++own.count[next];
  taken.now = next;

  const bool could = !own.resting.empty() && own.count[searching] == 0;
  if (could != own.could_help.load(relaxed)) own.could_help.store(could, relaxed);
}

}  // namespace ldb::detail
