#pragma once

#include <cstddef>
#include <cstdint>
#include <ldb/detail/atomic.hpp>

namespace ldb::detail {

// Starts to bring the bytes around an address into the cache, to be written. They need not be mapped.
[[gnu::always_inline]] inline void prefetch_lines(const void* address, std::size_t below, std::size_t above) noexcept {
  const std::uintptr_t first = reinterpret_cast<std::uintptr_t>(address) - below;
  for (std::size_t offset = 0; offset < below + above; offset += cache_line_bytes)
    __builtin_prefetch(reinterpret_cast<const void*>(first + offset), 1);
}

}  // namespace ldb::detail
