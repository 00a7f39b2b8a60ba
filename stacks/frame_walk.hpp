// Who called. Each kind of stack has its own implementation.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "stacks/context.hpp"

namespace ldb::detail {

// Stores the caller's return addresses, innermost first, by following frame pointers, and gives their number. Code
// without frame pointers can cut the chain short or put nonsense in it, but never makes it read outside `stack` and
// the chunks linked to it. A chain is the same wherever chunks were linked.
std::size_t walk_frames(stack_bounds stack, std::span<std::uintptr_t> addresses) noexcept;

// A hash of the first `most` of those addresses, which needs no room for them. It may leave out the very innermost.
std::uint64_t digest_frames(stack_bounds stack, std::size_t most) noexcept;

// As walk_frames(), for a thread that is not running, and cannot start to meanwhile.
std::size_t walk_parked_frames(stack_bounds stack, const void* context, std::span<std::uintptr_t> addresses) noexcept;

// Memory that may be unmapped, or put to another use, while it is read.
class uncertain_memory {
 public:
  template <typename Value>
  std::optional<Value> at(std::uintptr_t address) {
    std::array<std::byte, sizeof(Value)> bytes;
    return read(address, bytes) ? std::optional{std::bit_cast<Value>(bytes)} : std::nullopt;
  }

 protected:
  ~uncertain_memory() = default;
  virtual bool read(std::uintptr_t address, std::span<std::byte> into) = 0;
};

// The same for a thread that may start to run meanwhile, or end. The chain is nonsense then, but no harm is done.
std::size_t walk_uncertain_frames(stack_bounds stack, const void* context, uncertain_memory& memory,
                                  std::span<std::uintptr_t> addresses);

// The size of all the frames of the calling thread, or of a parked one.
std::size_t own_frame_bytes(stack_bounds stack) noexcept;
std::size_t parked_frame_bytes(stack_bounds stack, const void* context) noexcept;

// The code that links chunks. Its frames are nobody's callers.
std::span<const char> link_code() noexcept;

// In place of __builtin_return_address(0), which may be a link's. `frame` is __builtin_frame_address(0).
const void* call_site_of(const void* frame) noexcept;

}  // namespace ldb::detail
