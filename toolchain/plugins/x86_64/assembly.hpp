// The assembly that both plugins emit. It reads the same under -masm=intel.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "stacks/x86_64/thunks.hpp"

namespace ldb::plugins {

// Around each alloca and each restoring of the stack pointer. stacks/x86_64/chunk_jumps.S has them.
inline constexpr const char* make_room_name = "ldb_make_room";
inline constexpr const char* rewind_name = "ldb_rewind";

inline std::string as_directive(std::span<const std::uint8_t> bytes) {
  std::string line;
  for (const std::uint8_t each : bytes) line += (line.empty() ? "\t.byte " : ",") + std::to_string(each);
  return line + '\n';
}

// What an object with sleds calls, as it behaves on a native stack. So the object links anywhere, also into a shared
// library. The linker keeps one copy, and prefers the runtime's definitions.
inline std::string fallback_definitions() {
  std::string text = "\t.pushsection .text.ldb_fallbacks,\"axG\",@progbits,ldb_fallbacks,comdat\n\t.cfi_startproc\n";
  const auto define = [&](const std::string& name, const std::vector<std::uint8_t>& code) {
    text += "\t.weak " + name + "\n\t.hidden " + name + "\n\t.type " + name + ",@function\n" + name + ":\n" +
            as_directive(code) + "\t.size " + name + ",.-" + name + '\n';
  };
  for (unsigned number = 0; number < detail::register_names.size(); ++number)
    define(std::string{detail::thunk_prefix} + std::string{detail::register_names[number]},
           detail::jump_through_register(number));
  define(make_room_name, {0x48, 0x89, 0xf8, 0xc3});  // mov %rdi, %rax; ret
  define(rewind_name, {0xc3});
  return text + "\t.cfi_endproc\n\t.popsection\n";
}

// The debugger's prefix, with its unwinding rules. `rules` is false where the compiler writes none.
// Its first byte is spelt as an instruction, because the assembler gives the function's first line to no data.
inline std::string debugger_prefix_text(std::span<const std::uint8_t> prefix, bool rules) {
  return std::string{"\tpush %rbp\n"} + (rules ? "\t.cfi_adjust_cfa_offset 8\n\t.cfi_offset 6,-16\n" : "") +
         as_directive(prefix.subspan(1)) + (rules ? "\t.cfi_adjust_cfa_offset -8\n\t.cfi_restore 6\n" : "");
}

}  // namespace ldb::plugins
