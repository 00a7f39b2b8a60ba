// Records by id, which stay where they are. Those that changed are listed, so that no one need visit all.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

#include "profiler/analysis/id_map.hpp"

namespace ldb::analysis {

enum class record_fate : std::uint8_t { visit_again, rest, erase };

// A Record has `id`, `is_listed`, and recycle(), which leaves it as new but for the memory that it owns.
template <typename Record>
class record_pool {
 public:
  Record* find(std::uint64_t id) const {
    const auto found = by_id_.find(id);
    return found != by_id_.end() ? found->second : nullptr;
  }

  [[gnu::noinline]] Record& add(std::uint64_t id) {
    if (spare_.empty()) spare_.push_back(&records_.emplace_back());
    Record& added = *spare_.back();
    spare_.pop_back();
    added.id = id;
    by_id_.emplace(id, &added);
    return added;
  }

  void note_change(Record& record) {
    if (!record.is_listed) [[unlikely]]
      list(record);
  }

  const std::vector<Record*>& changed() const noexcept { return changed_; }
  std::size_t size() const noexcept { return by_id_.size(); }

  template <typename Judge>
  void review(Judge judge) {
    std::erase_if(changed_, [&](Record* record) {
      const record_fate fate = judge(*record);
      record->is_listed = fate == record_fate::visit_again;
      if (fate != record_fate::erase) return !record->is_listed;
      by_id_.erase(record->id);
      record->recycle();
      spare_.push_back(record);
      return true;
    });
  }

 private:
  [[gnu::noinline]] void list(Record& record) {
    record.is_listed = true;
    changed_.push_back(&record);
  }
  id_map<Record*> by_id_;
  std::deque<Record> records_;
  std::vector<Record*> spare_;
  std::vector<Record*> changed_;
};

}  // namespace ldb::analysis
