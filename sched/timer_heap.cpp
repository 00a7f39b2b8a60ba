#include "sched/timer_heap.hpp"

#include <algorithm>
#include <mutex>

namespace ldb::detail {

void timer_heap::add(timer& added, instant due) {
  const std::lock_guard lock{lock_};
  entries_.emplace_back();
  settle_into_place(entries_.size() - 1, {due, &added});
  earliest_.store(entries_.front().due, relaxed);
}

void timer_heap::remove(timer& removed) noexcept {
  const std::lock_guard lock{lock_};
  if (removed.position != timer::not_queued) erase(removed.position);
}

std::size_t timer_heap::settle_due(instant now, std::span<expiry> expired) noexcept {
  const std::lock_guard lock{lock_};
  std::size_t count = 0;
  while (count < expired.size() && !entries_.empty() && entries_.front().due <= now) {
    const auto [due, owner] = entries_.front();
    erase(0);
    if (owner->thread->slot.settle(owner->wait, outcome::timed_out)) expired[count++] = {owner->thread, due};
  }
  return count;
}

std::size_t timer_heap::size() const noexcept {
  const std::lock_guard lock{lock_};
  return entries_.size();
}

void timer_heap::erase(std::size_t position) noexcept {
  entries_[position].owner->position = timer::not_queued;
  const entry last = entries_.back();
  entries_.pop_back();
  if (position < entries_.size()) settle_into_place(position, last);
  earliest_.store(entries_.empty() ? never : entries_.front().due, relaxed);
}

void timer_heap::settle_into_place(std::size_t hole, entry moving) noexcept {
  while (hole > 0) {
    const std::size_t parent = (hole - 1) / children;
    if (entries_[parent].due <= moving.due) break;
    put(hole, entries_[parent]);
    hole = parent;
  }
  for (std::size_t first = hole * children + 1; first < entries_.size(); first = hole * children + 1) {
    const std::span<entry> family = std::span{entries_}.subspan(first, std::min(children, entries_.size() - first));
    const entry& soonest = *std::ranges::min_element(family, {}, &entry::due);
    if (moving.due <= soonest.due) break;
    put(hole, soonest);
    hole = static_cast<std::size_t>(&soonest - entries_.data());
  }
  put(hole, moving);
}

}  // namespace ldb::detail
