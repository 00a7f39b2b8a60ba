#pragma once

#include <cstdint>
#include <ldb/detail/atomic.hpp>
#include <ldb/detail/spin_lock.hpp>
#include <string_view>

#include "base/fork.hpp"
#include "base/mapping.hpp"

namespace ldb::detail {

// Gives each distinct string of bytes a number, counting from one, and keeps a copy. Finding a known string takes no
// lock and writes nothing, so workers do not slow each other down.
class intern_table {
 public:
  explicit intern_table(std::uint32_t capacity) noexcept;
  intern_table(const intern_table&) = delete;
  intern_table& operator=(const intern_table&) = delete;
  ~intern_table();

  // Zero if the string is new, and the table already has `limit` entries or memory has run out.
  std::uint32_t intern(std::string_view bytes, std::uint32_t limit) noexcept;

  void populate() const noexcept { slots_.populate(); }

  // The table is whole at every moment, but the thread that was adding to it is gone.
  void unlock_after_fork() noexcept { start_afresh(adding_); }

  // The highest number so far.
  std::uint32_t size() const noexcept { return size_.load(acquire); }

  // A zero byte follows the copy.
  std::string_view at(std::uint32_t number) const noexcept { return entries_[number].bytes; }

 private:
  struct entry {
    std::size_t hash;
    std::string_view bytes;
  };

  // The number of `bytes`, or zero. Leaves `slot` at its slot, or at the empty one where it belongs.
  std::uint32_t find(std::string_view bytes, std::size_t hash, std::size_t& slot) const noexcept;

  const std::size_t slot_count_;  // a power of two, and at least twice the capacity
  const mapping slots_;           // entry numbers; an entry is complete before its slot is written
  entry* const entries_;          // on the heap, where a leak checker finds the copies
  const std::uint32_t capacity_;
  atomic<std::uint32_t> size_{0};
  spin_lock adding_;
};

}  // namespace ldb::detail
