// Guarded stacks, carved from large mappings.
#pragma once

#include <array>
#include <cstddef>
#include <ldb/detail/atomic.hpp>
#include <mutex>
#include <span>
#include <vector>

#include "base/clock.hpp"
#include "base/mapping.hpp"
#include "stacks/context.hpp"
#include "stacks/settings.hpp"
#include "stacks/spare_reservations.hpp"

namespace ldb::detail {

// Shared by the workers of one runtime. A stack is known by its lowest usable byte.
class guarded_pool {
 public:
  explicit guarded_pool(const stack_settings& settings);

  std::size_t stack_bytes() const noexcept { return stack_bytes_; }
  stack_usage usage() const;

  // What a started thread is taken to cost, beside its deeper frames; and that for all the stacks that are taken.
  static constexpr std::int64_t least_thread_bytes = 2 * page_bytes;
  std::int64_t taken_bytes() const noexcept { return taken_.load(relaxed) * least_thread_bytes; }

  void reserve(std::size_t count);  // throws std::system_error, naming the limit
  void unreserve(std::size_t count) noexcept;

  // Fills at least the first element; the others only with warm stacks. Gives the number.
  std::size_t take(std::span<std::byte*> stacks) noexcept;
  void give(std::span<std::byte* const> stacks) noexcept;

  // Returns to the kernel the memory of some stacks that nobody has needed for a while. Call it from next_trim() on.
  void trim(instant now) noexcept;
  instant next_trim() const noexcept { return next_trim_.load(relaxed); }

  // For a signal handler: whether the thread on `stack` has run into its guard.
  static bool is_overflow(stack_bounds stack, const void* fault) noexcept {
    return is_in_guard_under(stack.low, fault);
  }
  stack_problem overflow_problem() const noexcept;

 private:
  struct slab {
    mapping memory;
    bool guarded = false;  // every guard is in place; otherwise each is installed at the stack's first use
  };

  void add_slab();
  std::size_t stride() const noexcept { return stack_bytes_ + guard_bytes; }
  std::size_t warm_count() const noexcept { return free_.size() - cold_count_; }

  const std::size_t stack_bytes_;

  mutable std::mutex mutex_;  // guards the rest
  guard_method guards_;
  std::vector<slab> slabs_;
  std::size_t reserved_ = 0;
  std::size_t carved_ = 0;        // how many of the slabs' stacks have been handed out
  std::vector<std::byte*> free_;  // cold ones, then warm ones, the warmest last; it has room for every stack
  std::size_t cold_count_ = 0;
  std::size_t unneeded_ = 0;  // the fewest warm stacks that there were since the last trim
  atomic<instant> next_trim_{never};
  atomic<std::int64_t> taken_{0};
};

// One worker's share of the pool, used without a lock.
class guarded_cache {
 public:
  explicit guarded_cache(guarded_pool& pool) : pool_{pool} { pool_.reserve(capacity); }

  // Linked stacks have work to do at these points.
  void attach(std::int32_t*) noexcept {}
  void detach() noexcept {}
  void tidy() noexcept {}

  // Shows `visit` the range of addresses that the running thread's frames take. None if the pointer is elsewhere.
  template <typename Read, typename Visit>
  void visit_frames(std::uintptr_t stack_pointer, std::uintptr_t stack_top, Read, Visit visit) const noexcept {
    if (stack_top - stack_pointer <= pool_.stack_bytes()) visit(stack_pointer, stack_top);
  }

  void reserve() { reservations_.take(pool_); }

  stack_bounds take() noexcept {
    if (count_ == 0) [[unlikely]]
      count_ = pool_.take(std::span{stacks_}.first(batch));
    std::byte* const low = stacks_[--count_];
    std::byte* const high = low + pool_.stack_bytes();
    return {low, high - reinterpret_cast<std::uintptr_t>(high) / page_bytes % top_offsets * cache_line_bytes};
  }

  // Ends the stack's reservation too.
  void give(std::byte* low) noexcept {
    if (count_ == capacity) [[unlikely]]
      give_back_oldest();
    stacks_[count_++] = low;
    reservations_.give(pool_);
  }

 private:
  static constexpr std::size_t batch = 16;
  static constexpr std::size_t capacity = 2 * batch;

  // Stack tops at one offset in their pages would all compete for the same few sets of the cache.
  static constexpr std::size_t top_offsets = 16;

  void give_back_oldest() noexcept;

  guarded_pool& pool_;
  spare_reservations<guarded_pool> reservations_;
  std::size_t count_ = 0;
  std::array<std::byte*, capacity> stacks_{};
};

}  // namespace ldb::detail
