#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace ldb::detail {

// Copies from this process through the kernel, so that a stale address cannot fault. Gives how many bytes came before
// the first page that cannot be read. A signal handler may call it.
std::size_t read_own_memory(std::uintptr_t address, std::span<std::byte> into) noexcept;

}  // namespace ldb::detail
