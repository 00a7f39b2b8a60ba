#include "sched/thread_locals.hpp"

#include <algorithm>

namespace ldb::detail {

void* thread_locals::store(std::size_t index, std::uint64_t serial, value stored) {
  if (table_ == nullptr) table_ = new table;
  if (index >= table_->entries.size()) table_->entries.resize(index + 1);
  void* const address = stored.get();
  const entry stale = std::exchange(table_->entries[index], {serial, ++table_->stores, std::move(stored)});
  return address;
}

[[gnu::cold, gnu::noinline]] void thread_locals::destroy_table() noexcept {
  for (std::vector<entry>& entries = table_->entries; !entries.empty();) {
    entry& newest = *std::ranges::max_element(entries, {}, &entry::age);
    if (!newest.stored) break;
    const entry dying = std::exchange(newest, {});
  }
  delete std::exchange(table_, nullptr);
}

}  // namespace ldb::detail
