// What the post-link step finds in a program that holds the linked runtime, and what it leaves there.
#pragma once

#include <cstddef>
#include <cstdint>

#include "stacks/linked/layout.hpp"

namespace ldb::detail {

// The symbol ldb_stamp. morestack.S defines it.
struct link_stamp {
  std::uint32_t version;

  // The post-link step writes these.
  std::uint32_t is_done;
  std::uint32_t first_chunk_bytes;
  std::uint32_t alloca_reserve_bytes;  // what any function that calls alloca may push for a call

  std::uint32_t foreign_room_word;  // its offset in thread-local storage

  // Where stubs go, from the stamp's own address.
  std::int32_t stub_area;
  std::int32_t link;
  std::int32_t link_with_arguments;
  std::int32_t call_foreign;
  std::int32_t call_foreign_with_arguments;
  std::int32_t call_foreign_with_large_arguments;
  std::int32_t switch_away;
  std::int32_t vfork;
};

static_assert(offsetof(link_stamp, alloca_reserve_bytes) == LDB_STAMP_ALLOCA_RESERVE);

}  // namespace ldb::detail
