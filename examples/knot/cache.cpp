#include "cache.hpp"

#include <algorithm>
#include <mutex>
#include <shared_mutex>

std::shared_ptr<const response> cache::find(std::string_view path) {
  const std::shared_lock lock{mutex_};
  const auto found = by_path_.find(path);
  if (found == by_path_.end()) return nullptr;
  entry& hit = *found->second;
  if (!hit.was_used.load(std::memory_order_relaxed)) hit.was_used.store(true, std::memory_order_relaxed);
  return hit.kept;
}

void cache::put(std::string_view path, std::shared_ptr<const response> made) {
  constexpr std::size_t bookkeeping_bytes = sizeof(entry) + sizeof(response) + 128;
  std::size_t cost = bookkeeping_bytes + path.size() + made->bytes.capacity();
  if (made->large_file) cost = std::max(cost, capacity_ / max_open_files);
  if (cost > capacity_) return erase(path);

  entries added(1), retired;
  entry& fresh = added.front();
  fresh.path = path;
  fresh.kept = std::move(made);
  fresh.cost = cost;

  const std::lock_guard lock{mutex_};
  if (const auto earlier = by_path_.find(path); earlier != by_path_.end()) {
    fresh.was_used = true;
    retire(earlier->second, retired);
  }
  while (used_ + cost > capacity_) {
    if (oldest_first_.front().was_used.exchange(false, std::memory_order_relaxed)) {
      oldest_first_.splice(oldest_first_.end(), oldest_first_, oldest_first_.begin());
    } else {
      retire(oldest_first_.begin(), retired);
    }
  }
  by_path_.emplace(fresh.path, added.begin());
  oldest_first_.splice(oldest_first_.end(), added);
  used_ += cost;
  if (fresh.kept->large_file) ++open_files_;
}

void cache::erase(std::string_view path) {
  entries retired;
  const std::lock_guard lock{mutex_};
  if (const auto found = by_path_.find(path); found != by_path_.end()) retire(found->second, retired);
}

void cache::close_files_older_than(std::time_t date) {
  entries retired;
  const std::lock_guard lock{mutex_};
  for (auto next = oldest_first_.begin(); open_files_ > 0 && next != oldest_first_.end();)
    if (const auto each = next++; each->kept->large_file && each->kept->date < date) retire(each, retired);
}

void cache::retire(entries::iterator leaving, entries& retired) {
  used_ -= leaving->cost;
  if (leaving->kept->large_file) --open_files_;
  by_path_.erase(leaving->path);
  retired.splice(retired.end(), oldest_first_, leaving);
}
