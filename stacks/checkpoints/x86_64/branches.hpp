// Recognising calls and jumps. Nothing is disassembled: a relocation says where an operand is.
#pragma once

#include <optional>
#include <string_view>

#include "stacks/checkpoints/image.hpp"

namespace ldb::checkpoints {

struct branch {
  address operand = 0;
  address target = 0;
  bool is_call = false;
  bool is_through_memory = false;  // `target` holds the address
};

std::optional<branch> branch_at(const image& file, const relocation& entry);

// The addresses that a relocation which is no branch may stand for.
std::array<address, 2> addresses_meant_by(const relocation& entry) noexcept;

// Everything in the code that looks like a direct call or jump. Most are bytes of other instructions.
std::vector<branch> possible_branches(const image& file, address start, address end);

bool is_in_linkage_table(const image& file, address where) noexcept;

// The slot that an entry of the procedure linkage table jumps through.
std::optional<address> slot_of_linkage_entry(const image& file, address entry);

// Compilers make each indirect call through a thunk that is named for the register. Gives its number.
std::optional<unsigned> register_of_thunk(std::string_view name) noexcept;

}  // namespace ldb::checkpoints
