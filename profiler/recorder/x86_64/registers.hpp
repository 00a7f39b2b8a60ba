#pragma once

#include <ucontext.h>

#include <array>

namespace ldb::detail {

// Where a signal's context keeps each register, by DWARF's number.
inline constexpr std::array<int, 17> context_slot_of_register{REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                                              REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                                              REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};

}  // namespace ldb::detail
