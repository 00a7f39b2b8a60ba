// The chunks of one runtime that no worker has.
//
// Chunks are cut from spans, and spans from large mappings. A span is the unit in which memory goes back to the kernel,
// and a mapping goes when all its spans are cold:
//
//   cold  --take()-->  partly free  <-->  all taken
//     ^                    |  ^
//     `--trim()--  all free <-'
//
// 1. It never calls the allocator, which may be the very code that asked for a chunk.
// 2. Its callers run where nothing links a chunk. Otherwise the holder of the lock could ask for it again.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <ldb/detail/atomic.hpp>
#include <ldb/detail/intrusive_list.hpp>
#include <mutex>

#include "base/clock.hpp"
#include "stacks/linked/chunk.hpp"
#include "stacks/settings.hpp"

namespace ldb::detail {

struct chunk_region;

struct chunk_span : list_link {
  chunk_region* region = nullptr;
  std::byte* start = nullptr;  // above its guard, if it has one
  chunk* free = nullptr;
  std::uint32_t free_count = 0;
  bool is_guarded = false;
};

// Chunks of one class, joined by their links.
struct chunk_list {
  chunk* first = nullptr;
  std::size_t count = 0;
};

class chunk_pool {
 public:
  chunk_pool(const stack_settings& settings, std::size_t first_chunk_bytes) noexcept;
  chunk_pool(const chunk_pool&) = delete;
  chunk_pool& operator=(const chunk_pool&) = delete;
  ~chunk_pool();

  std::size_t chunk_bytes(unsigned size_class) const noexcept { return classes_[size_class].chunk_bytes; }

  // For first chunks. False, with errno set, at a limit of the system.
  [[nodiscard]] bool reserve(std::size_t count) noexcept;
  void unreserve(std::size_t count) noexcept;

  // Gives from one to `most` chunks, or none at a limit of the system.
  chunk_list take(unsigned size_class, std::size_t most) noexcept;
  void give(chunk* first) noexcept;

  // A bit for each class that has ever been taken.
  std::uint64_t classes_in_use() const noexcept { return classes_in_use_.load(relaxed); }

  // Returns to the kernel the memory of some spans that nobody has needed for a while. Call it from next_trim() on.
  void trim(instant now) noexcept;
  instant next_trim() const noexcept { return next_trim_.load(relaxed); }

  // `chunks` are those taken, wherever they are now.
  stack_usage usage() const noexcept;
  std::int64_t taken_bytes() const noexcept { return taken_bytes_.load(relaxed); }

  // Another kernel thread may have been in the middle of anything. This leaks all that the pool has.
  void forget_after_fork() noexcept;

 private:
  struct size_class_state {
    std::size_t chunk_bytes = 0;
    std::size_t span_bytes = 0;
    std::uint32_t chunks_per_span = 0;
    bool has_guards = false;

    intrusive_list<chunk_span> partly_free;
    intrusive_list<chunk_span> all_free;  // the warmest first
    intrusive_list<chunk_span> cold;
    std::size_t spans = 0;
    std::size_t warm_spans = 0;
    std::size_t all_free_spans = 0;
    std::size_t unneeded_spans = 0;  // the fewest that were all free since the last trim
    std::size_t taken_chunks = 0;
  };

  bool add_region(size_class_state& state) noexcept;
  void cool_down(size_class_state& state, chunk_span& span) noexcept;
  bool guard(chunk_span& span) noexcept;
  void count_taken(unsigned size_class, std::int64_t chunks) noexcept;
  chunk_span* warm_up(unsigned size_class) noexcept;
  static std::size_t always_warm_spans(const size_class_state& state) noexcept;

  mutable std::mutex mutex_;  // guards all but the atomics
  guard_method guards_;
  std::array<size_class_state, class_count> classes_;
  intrusive_list<chunk_region> regions_;
  std::size_t reserved_ = 0;

  // Address space that spawn must leave alone. Once that has run out, running threads still need chunks.
  mapping last_resort_;

  atomic<std::uint64_t> classes_in_use_{0};
  atomic<instant> next_trim_{never};
  atomic<std::int64_t> taken_bytes_{0};
};

}  // namespace ldb::detail
