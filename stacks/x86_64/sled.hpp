// The 32 bytes at the start of each function that ldb-c++ compiles for linked stacks.
//
// The compiler's plugin fills them with four no-ops, whose operands describe the function's frame. So the facts travel
// with the code, through archives, caches and the linker's choice among duplicates; and an object that never meets the
// post-link step is ordinary code. That step writes a check over the no-ops where one is needed.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>

#include "stacks/linked/layout.hpp"

namespace ldb::detail {

using sled = std::array<std::uint8_t, 32>;

// gdb finds the end of an unoptimised function's prologue only if it starts with `push %rbp; mov %rsp, %rbp`. So g++'s
// sled may come after those two and a `pop %rbp`.
inline constexpr std::array<std::uint8_t, 5> debugger_prefix{0x55, 0x48, 0x89, 0xe5, 0x5d};

// `ud1`. It follows a jump through a thunk that stays in the function: a switch, or a computed goto.
inline constexpr std::array<std::uint8_t, 3> local_jump_tag{0x0f, 0xb9, 0xc0};

// Sizes are upper bounds, in bytes.
struct frame_note {
  enum flag : std::uint8_t {
    calls_alloca = 1,
    is_variadic = 2,
    size_is_listed = 4,  // clang knows the frame only later, and lists it in .stack_sizes. Add that.
    calls_in_loop = 8,
  };

  std::uint32_t frame = 0;     // with the return address, and whatever it pushes for calls
  std::uint32_t incoming = 0;  // its named arguments on the stack
  std::uint32_t outgoing = 0;  // the arguments on the stack of any call that it makes
  std::uint32_t outgoing_variadic = 0;
  std::uint8_t flags = 0;
  std::uint8_t version = LDB_LAYOUT_VERSION;
};

namespace sled_format {
inline constexpr std::array<std::uint8_t, 3> no_op{0x0f, 0x1f, 0x84};  // then one free byte, and four more
inline constexpr std::size_t no_op_bytes = 8;
inline constexpr std::array<std::uint8_t, 2> magic{'l', 'd'};
}  // namespace sled_format

inline sled to_sled(const frame_note& note) {
  using namespace sled_format;
  const std::array<std::uint8_t, 4> small{magic[0], magic[1], note.version, note.flags};
  const std::array<std::uint32_t, 4> large{note.frame, note.incoming, note.outgoing, note.outgoing_variadic};
  sled bytes{};
  for (std::size_t index = 0; index < small.size(); ++index) {
    std::uint8_t* const instruction = &bytes[index * no_op_bytes];
    std::memcpy(instruction, no_op.data(), no_op.size());
    instruction[no_op.size()] = small[index];
    std::memcpy(instruction + no_op.size() + 1, &large[index], sizeof large[index]);
  }
  return bytes;
}

inline std::optional<frame_note> from_sled(const sled& bytes) {
  using namespace sled_format;
  const auto small = [&](std::size_t index) { return bytes[index * no_op_bytes + no_op.size()]; };
  const auto large = [&](std::size_t index) {
    std::uint32_t value = 0;
    std::memcpy(&value, &bytes[index * no_op_bytes + no_op.size() + 1], sizeof value);
    return value;
  };
  const frame_note note{large(0), large(1), large(2), large(3), small(3), small(2)};
  if (to_sled(note) != bytes) return std::nullopt;
  return note;
}

// For sums that may not fit. The post-link step refuses a frame this large.
constexpr std::uint32_t saturated(std::uint64_t bytes) noexcept {
  return bytes < UINT32_MAX ? static_cast<std::uint32_t>(bytes) : UINT32_MAX;
}

}  // namespace ldb::detail
