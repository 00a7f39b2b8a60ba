// The pages under a stack that fault when touched, and the limits that mapping stacks runs into.
#pragma once

#include <cstddef>

#include "base/mapping.hpp"

namespace ldb::detail {

enum class guard_method {
  madvise,   // MADV_GUARD_INSTALL, from Linux 6.13: marks page table entries, and leaves the mapping whole
  mprotect,  // splits the mapping, so each stack counts twice against vm.max_map_count
};

// The compiler probes large frames page by page, but the C library may not, and has frames of 8 KiB.
inline constexpr std::size_t guard_bytes = 3 * page_bytes;

// An older kernel refuses the advice, and so does a newer one for locked memory.
bool install_guard(std::byte* start, guard_method how) noexcept;

bool is_in_guard_under(const std::byte* stack_low, const void* address) noexcept;

// These throw a std::system_error that names the limit, and allocate nothing.
[[noreturn]] void throw_out_of_memory(const char* remedy = "raise that");
[[noreturn]] void throw_out_of_guards();

}  // namespace ldb::detail
