#include "stacks/checkpoints/x86_64/branches.hpp"

#include <elf.h>

#include <algorithm>
#include <array>

#include "stacks/x86_64/thunks.hpp"

namespace ldb::checkpoints {
namespace {

constexpr std::uint8_t call_opcode = 0xe8;
constexpr std::uint8_t jump_opcode = 0xe9;
constexpr std::array<std::uint8_t, 2> call_through_memory{0xff, 0x15};
constexpr std::array<std::uint8_t, 2> jump_through_memory{0xff, 0x25};
constexpr std::array<std::uint8_t, 4> end_branch{0xf3, 0x0f, 0x1e, 0xfa};
constexpr std::array<std::uint8_t, 1> bound_prefix{0xf2};

address target_of_operand(const image& file, address operand) {
  return operand + sizeof(std::int32_t) + static_cast<address>(std::int64_t{file.read<std::int32_t>(operand)});
}

}  // namespace

// In any other instruction, the byte before a relative operand is 0x3d at most.
std::optional<branch> branch_at(const image& file, const relocation& entry) {
  const bool is_of_slot = entry.type == R_X86_64_GOTPCREL || entry.type == R_X86_64_GOTPCRELX;
  if (entry.type != R_X86_64_PC32 && entry.type != R_X86_64_PLT32 && !is_of_slot) return std::nullopt;

  const auto before = file.read<std::array<std::uint8_t, 2>>(entry.place - 2);
  branch found{.operand = entry.place, .is_call = before[1] == call_opcode || before == call_through_memory};
  found.is_through_memory = before == call_through_memory || before == jump_through_memory;
  const bool is_conditional = before[0] == 0x0f && (before[1] & 0xf0) == 0x80;
  if (is_of_slot && before[0] == jump_opcode) {
    --found.operand;  // lld shortened the instruction, and left the relocation as it was
  } else if (!found.is_call && !found.is_through_memory && before[1] != jump_opcode && !is_conditional) {
    return std::nullopt;
  }
  found.target = target_of_operand(file, found.operand);

  // The linker turns this call into other instructions, and keeps its relocation.
  if (entry.target->name == "__tls_get_addr" && !is_in_linkage_table(file, found.target)) return std::nullopt;
  return found;
}

std::array<address, 2> addresses_meant_by(const relocation& entry) noexcept {
  const address absolute = entry.target->start + static_cast<address>(entry.addend);
  return {absolute, absolute + sizeof(std::int32_t)};
}

std::vector<branch> possible_branches(const image& file, address start, address end) {
  std::vector<branch> found;
  const auto code = file.bytes_at(start, end - start);
  for (std::size_t offset = 0; offset + sizeof(std::int32_t) < code.size(); ++offset) {
    if (code[offset] != call_opcode && code[offset] != jump_opcode) continue;
    const address operand = start + offset + 1;
    found.push_back({operand, target_of_operand(file, operand), code[offset] == call_opcode});
  }
  return found;
}

bool is_in_linkage_table(const image& file, address where) noexcept {
  const section* const holder = file.section_at(where);
  return holder != nullptr && (holder->name.starts_with(".plt") || holder->name == ".iplt");
}

std::optional<address> slot_of_linkage_entry(const image& file, address entry) {
  if (!is_in_linkage_table(file, entry)) return std::nullopt;
  if (file.has(entry, end_branch)) entry += end_branch.size();
  if (file.has(entry, bound_prefix)) entry += bound_prefix.size();
  if (!file.has(entry, jump_through_memory)) return std::nullopt;
  return target_of_operand(file, entry + jump_through_memory.size());
}

std::optional<unsigned> register_of_thunk(std::string_view name) noexcept {
  if (!name.starts_with(detail::thunk_prefix)) return std::nullopt;
  const auto* const found = std::ranges::find(detail::register_names, name.substr(detail::thunk_prefix.size()));
  if (found == detail::register_names.end()) return std::nullopt;
  return static_cast<unsigned>(found - detail::register_names.begin());
}

}  // namespace ldb::checkpoints
