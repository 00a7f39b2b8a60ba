#include "sched/idle_workers.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

namespace ldb::detail {

// One of them may be the next to get work, and then the other still watches.
constexpr std::size_t max_watchers = 2;

// Each look of a spinner takes cache lines from every busy worker. One that finds a backlog calls the next helper.
constexpr std::size_t most_spinners = 4;

idle_workers::idle_workers(std::size_t workers, std::size_t cpus)
    : max_spinners_{std::min(cpus / 2, most_spinners)}, seats_(workers) {
  count_[busy] = workers;
  resting_.reserve(workers);
}

std::optional<idle_workers::worker_index> idle_workers::become_busy(worker_index self) noexcept {
  std::unique_lock lock{lock_};
  assign(self, busy);
  const std::optional<worker_index> watcher = count_[watching] == 0 ? rouse() : std::nullopt;
  futex_signal* const sleeper = std::exchange(sleeper_, nullptr);
  lock.unlock();
  if (sleeper != nullptr) [[unlikely]]
    sleeper->give();
  return watcher;
}

bool idle_workers::is_busy(worker_index which) noexcept {
  const std::lock_guard lock{lock_};
  return seats_[which].now == busy;
}

bool idle_workers::signal_at_next_work(futex_signal& sleeper) noexcept {
  const std::lock_guard lock{lock_};
  if (count_[busy] == 0) sleeper_ = &sleeper;
  return count_[busy] == 0;
}

std::optional<idle_workers::worker_index> idle_workers::call_helper() noexcept {
  const std::lock_guard lock{lock_};
  return rouse();
}

bool idle_workers::may_spin(worker_index self) noexcept {
  const std::lock_guard lock{lock_};
  assign(self, searching);
  return count_[searching] <= max_spinners_;
}

bool idle_workers::rest(worker_index self, bool recently_active) noexcept {
  const std::lock_guard lock{lock_};
  assign(self, sleeping);
  const bool needed = count_[busy] > 0 && count_[watching] == 0;
  const bool useful = recently_active && count_[watching] < max_watchers && seats_.size() > 1;
  if (needed || useful) assign(self, watching);
  return needed || useful;
}

std::optional<idle_workers::worker_index> idle_workers::rouse() noexcept {
  if (!could_help()) return std::nullopt;
  const worker_index chosen = resting_.back();
  assign(chosen, searching);
  return chosen;
}

void idle_workers::assign(worker_index worker, role next) noexcept {
  seat& own = seats_[worker];
  const bool rested = own.now >= watching;
  if (rested && next < watching) {
    seats_[resting_.back()].place = own.place;
    resting_[own.place] = resting_.back();
    resting_.pop_back();
  } else if (!rested && next >= watching) {
    own.place = resting_.size();
    resting_.push_back(worker);
  }
  --count_[own.now];
  ++count_[next];
  own.now = next;

  const bool could = !resting_.empty() && count_[searching] == 0;
  if (could != could_help()) could_help_.store(could, relaxed);
}

}  // namespace ldb::detail
