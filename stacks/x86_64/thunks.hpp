// Both compilers can make every indirect call through a thunk, which was meant for retpolines. That gives the call a
// relocation, by which the post-link step finds it.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

namespace ldb::detail {

inline constexpr std::string_view thunk_prefix = "__x86_indirect_thunk_";

// By number.
inline constexpr std::array<std::string_view, 16> register_names{
    "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15"};

inline std::vector<std::uint8_t> jump_through_register(unsigned number) {
  const auto operand = static_cast<std::uint8_t>(0xe0 | (number & 7));
  if (number < 8) return {0xff, operand};
  return {0x41, 0xff, operand};
}

}  // namespace ldb::detail
