// One piece of a linked stack.
//
//   high   header        this struct; frames start under it
//          frames
//          ...
//   limit  - - - - - -   no frame goes below here
//   low    slack
//          guard         only under chunks that foreign code may run on
#pragma once

#include <cstddef>
#include <cstdint>

#include "stacks/context.hpp"
#include "stacks/linked/layout.hpp"

namespace ldb::detail {

// A class from least_sized_class up has chunks of two to the power of its number. The other two take their sizes from
// settings.
inline constexpr unsigned first_class = LDB_FIRST_CLASS;      // what a thread starts on
inline constexpr unsigned foreign_class = LDB_FOREIGN_CLASS;  // for code that checks nothing
inline constexpr unsigned least_sized_class = 8;
inline constexpr unsigned class_count = 42;

inline constexpr std::size_t slack_bytes = LDB_SLACK_BYTES;
inline constexpr std::size_t chunk_alignment = LDB_CLASS_MASK + 1;

struct chunk_span;

struct alignas(16) chunk {
  unsigned size_class() const noexcept { return limit & LDB_CLASS_MASK; }

  stack_bounds bounds() const noexcept {
    return {reinterpret_cast<std::byte*>(limit - size_class() - slack_bytes),
            reinterpret_cast<std::byte*>(const_cast<chunk*>(this))};
  }

  // The address in the previous chunk at which the stack went on to this one.
  std::uintptr_t linked_at() const noexcept { return reinterpret_cast<std::uintptr_t>(link) - (depth - link->depth); }

  chunk* link;           // in use, the previous chunk of the stack, or null; otherwise the next free one
  std::uintptr_t limit;  // plus the class
  std::size_t depth;     // the bytes of the frames in all previous chunks
  chunk_span* span;
};

static_assert(offsetof(chunk, link) == LDB_CHUNK_LINK && offsetof(chunk, limit) == LDB_CHUNK_LIMIT &&
              offsetof(chunk, depth) == LDB_CHUNK_DEPTH && class_count <= chunk_alignment);

// The least class whose chunks hold `bytes` of frames. It may be class_count or more.
constexpr unsigned class_for(std::size_t bytes) noexcept {
  unsigned found = least_sized_class;
  while (found < class_count && (std::size_t{1} << found) - sizeof(chunk) - slack_bytes - found < bytes) ++found;
  return found;
}

}  // namespace ldb::detail
