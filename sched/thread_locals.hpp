#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

namespace ldb::detail {

// One thread's ldb::local values. It has no destructor, so that a kernel thread can use it at any time of its life.
class thread_locals {
 public:
  using value = std::unique_ptr<void, void (*)(void*)>;

  void* find(std::size_t index, std::uint64_t serial) const noexcept {
    if (table_ == nullptr || index >= table_->entries.size()) return nullptr;
    const entry& found = table_->entries[index];
    return found.serial == serial ? found.stored.get() : nullptr;
  }

  // Replaces what an earlier key with this index left behind.
  void* store(std::size_t index, std::uint64_t serial, value stored);

  // Newest first. A destructor may use other values, and may make new ones.
  void destroy_all() noexcept {
    if (table_ != nullptr) [[unlikely]]
      destroy_table();
  }

 private:
  struct entry {
    std::uint64_t serial = 0;
    std::uint64_t age = 0;
    value stored{nullptr, nullptr};
  };

  struct table {
    std::vector<entry> entries;
    std::uint64_t stores = 0;
  };

  void destroy_table() noexcept;

  table* table_ = nullptr;
};

}  // namespace ldb::detail
