// What a link touches: a worker's free chunks, and the chunk that it runs on. It is thread-local, so that assembly
// reaches it without a register, and all zero on any other kernel thread.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <ldb/detail/atomic.hpp>

#include "stacks/linked/chunk.hpp"

namespace ldb::detail {

// The free chunks of one class. Only the worker writes here; others read the counts.
struct shelf {
  std::int64_t count() const noexcept { return stocked.load(relaxed) + given.load(relaxed) - taken.load(relaxed); }

  chunk* top = nullptr;
  atomic<std::int64_t> taken{0};    // by threads
  atomic<std::int64_t> given{0};    // back by threads
  atomic<std::int64_t> stocked{0};  // from the pool, less those returned to it
};

class linked_cache;

struct worker_shelves {
  chunk* current = nullptr;
  chunk* starting = nullptr;  // the first chunk of the thread that the next switch starts
  std::size_t most_bytes = 0;
  std::size_t foreign_room = 0;
  std::byte* scratch = nullptr;   // the top of a stack for code that must not link
  std::uint32_t roomy_shelf = 0;  // the offset of the least sized class that is as large as the foreign one
  bool has_xsave = false;
  linked_cache* owner = nullptr;
  alignas(64) std::array<shelf, class_count> by_class{};
};

static_assert(offsetof(worker_shelves, current) == LDB_SHELVES_CURRENT &&
              offsetof(worker_shelves, starting) == LDB_SHELVES_STARTING &&
              offsetof(worker_shelves, most_bytes) == LDB_SHELVES_MOST_BYTES &&
              offsetof(worker_shelves, foreign_room) == LDB_SHELVES_FOREIGN_ROOM &&
              offsetof(worker_shelves, scratch) == LDB_SHELVES_SCRATCH &&
              offsetof(worker_shelves, roomy_shelf) == LDB_SHELVES_ROOMY_SHELF &&
              offsetof(worker_shelves, has_xsave) == LDB_SHELVES_HAS_XSAVE &&
              offsetof(worker_shelves, by_class) == LDB_SHELVES_FIRST_SHELF);
static_assert(sizeof(shelf) == 1U << LDB_SHELF_BYTES_LOG2 && offsetof(shelf, top) == LDB_SHELF_TOP &&
              offsetof(shelf, taken) == LDB_SHELF_TAKEN && offsetof(shelf, given) == LDB_SHELF_GIVEN);

// Of the calling kernel thread, as of now.
extern "C" [[gnu::visibility("hidden")]] worker_shelves* ldb_shelves() noexcept;

}  // namespace ldb::detail
