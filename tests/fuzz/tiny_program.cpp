#include "tests/fuzz/tiny_program.hpp"

#include <elf.h>

#include <cstdint>
#include <string_view>
#include <vector>

#include "stacks/linked/stamp.hpp"
#include "stacks/x86_64/sled.hpp"

namespace ldb::fuzz {
namespace {

using detail::frame_note;

constexpr std::uint64_t code_start = 0x1000;
constexpr std::uint64_t linkage_start = 0x2000;
constexpr std::uint64_t stubs_start = 0x3000;
constexpr std::uint64_t stamp_start = 0x4000;
constexpr std::uint64_t slot_start = 0x5000;
constexpr std::uint64_t foreign_start = 0x6000;
constexpr std::size_t function_bytes = 96;
constexpr std::size_t stub_bytes = 768;

// In the order in which file() adds them.
enum section_index : std::uint16_t { code_section = 1, symbol_section, name_section };

template <typename Value>
std::string bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

constexpr std::uint64_t entry_of(std::size_t function) { return code_start + function * function_bytes; }

class program_builder {
 public:
  std::uint64_t add_symbol(std::string_view name, std::uint64_t start, std::uint64_t size = 0) {
    const auto type = static_cast<unsigned char>(size > 0 ? STT_FUNC : STT_NOTYPE);
    symbols_ += bytes_of(Elf64_Sym{add_name(name), type, STV_DEFAULT, code_section, start, size});
    return symbols_.size() / sizeof(Elf64_Sym) - 1;
  }

  void begin_function(std::string_view name, const frame_note& note, bool is_prefixed = false) {
    end_function();
    add_symbol(name, code_start + code_.size(), function_bytes);
    if (is_prefixed) add_code(bytes_of(detail::debugger_prefix));
    add_code(bytes_of(detail::to_sled(note)));
  }

  void add_code(std::string_view bytes) { code_ += bytes; }

  // An instruction that ends in a relative operand.
  void refer(std::string_view opcode, std::string_view name, std::uint64_t to, std::uint32_t type = R_X86_64_PLT32) {
    add_code(opcode);
    const std::uint64_t operand = code_start + code_.size();
    add_code(bytes_of(static_cast<std::uint32_t>(to - operand - sizeof(std::uint32_t))));
    relocations_ += bytes_of(Elf64_Rela{operand, ELF64_R_INFO(add_symbol(name, to), type), -4});
  }

  std::string file() {
    end_function();
    std::vector<piece> pieces{
        {{}, ""},
        {described(".text", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, code_start), code_},
        {described(".symtab", SHT_SYMTAB, 0, 0, name_section), symbols_},
        {described(".strtab", SHT_STRTAB), ""},
        {described(".rela.text", SHT_RELA, 0, 0, symbol_section, code_section), relocations_},
    };
    pieces[name_section].contents = names_;
    pieces.insert(pieces.end(), extras_.begin(), extras_.end());

    std::string contents;
    std::string headers;
    for (piece& each : pieces) {
      each.header.sh_offset = sizeof(Elf64_Ehdr) + contents.size();
      each.header.sh_size = each.contents.size();
      headers += bytes_of(each.header);
      contents += each.contents;
      contents.resize((contents.size() + 7) / 8 * 8);
    }
    Elf64_Ehdr header{};
    std::string_view{ELFMAG}.copy(reinterpret_cast<char*>(header.e_ident), SELFMAG);
    header.e_ident[EI_CLASS] = ELFCLASS64;
    header.e_ident[EI_DATA] = ELFDATA2LSB;
    header.e_version = header.e_ident[EI_VERSION] = EV_CURRENT;
    header.e_type = ET_DYN;
    header.e_machine = EM_X86_64;
    header.e_ehsize = sizeof header;
    header.e_shoff = sizeof header + contents.size();
    header.e_shentsize = sizeof(Elf64_Shdr);
    header.e_shnum = static_cast<std::uint16_t>(pieces.size());
    header.e_shstrndx = name_section;
    return bytes_of(header) + contents + headers;
  }

  Elf64_Shdr described(std::string_view name, std::uint32_t type, std::uint64_t flags = 0, std::uint64_t start = 0,
                       std::uint32_t link = 0, std::uint32_t info = 0) {
    return {add_name(name), type, flags, start, 0, 0, link, info, 1, 0};
  }

  void add_section(const Elf64_Shdr& header, const std::string& contents) { extras_.push_back({header, contents}); }

  // The entry that add_symbol() made of it, for another table.
  std::string symbol_entry(std::uint64_t index) const {
    return symbols_.substr(index * sizeof(Elf64_Sym), sizeof(Elf64_Sym));
  }

 private:
  struct piece {
    Elf64_Shdr header;
    std::string contents;
  };

  std::uint32_t add_name(std::string_view name) {
    const auto offset = static_cast<std::uint32_t>(names_.size());
    (names_ += name) += '\0';
    return offset;
  }

  void end_function() { code_.resize((code_.size() + function_bytes - 1) / function_bytes * function_bytes, '\xcc'); }

  std::string code_;
  std::string names_ = std::string(1, '\0');
  std::string symbols_ = bytes_of(Elf64_Sym{});
  std::string relocations_;
  std::vector<piece> extras_;
};

void add_functions(program_builder& program) {
  constexpr std::string_view call = "\xe8";
  constexpr std::string_view jump = "\xe9";

  program.begin_function("main", {.frame = 64, .outgoing = 16, .outgoing_variadic = 24});
  program.refer(call, "recursive", entry_of(1));
  program.refer(call, "looping", entry_of(2));
  program.refer(call, "puts@GLIBC", linkage_start);
  program.refer(call, "vfork", linkage_start);
  program.refer(call, "swapcontext", linkage_start);
  program.refer(call, "ldb_switch", foreign_start);
  program.refer(call, "__x86_indirect_thunk_rax", foreign_start);
  program.refer("\xff\x15", "through_slot", slot_start, R_X86_64_GOTPCRELX);
  program.refer("\x48\x8d\x05", "variadic", entry_of(3), R_X86_64_PC32);  // takes its address

  program.begin_function("recursive", {.frame = 400, .flags = frame_note::calls_alloca}, true);
  program.refer(call, "recursive", entry_of(1));
  program.refer(jump, "__x86_indirect_thunk_r11", foreign_start);
  program.add_code(bytes_of(detail::local_jump_tag));

  program.begin_function("looping", {.frame = 32, .flags = frame_note::calls_in_loop});
  program.refer(call, "memcpy", linkage_start);
  program.refer("\x0f\x84", "foreign", foreign_start);

  program.begin_function("variadic", {.frame = 8, .flags = frame_note::is_variadic | frame_note::size_is_listed});
  program.refer(jump, "looping", entry_of(2));
}

}  // namespace

std::string tiny_program() {
  program_builder program;
  add_functions(program);
  program.add_symbol("ldb_stamp", stamp_start);

  constexpr auto to_stubs = static_cast<std::int32_t>(stubs_start - stamp_start);
  constexpr auto to_foreign = static_cast<std::int32_t>(foreign_start - stamp_start);
  const detail::link_stamp stamp{LDB_LAYOUT_VERSION, 0,          0,          0,          0,
                                 to_stubs,           to_foreign, to_foreign, to_foreign, to_foreign,
                                 to_foreign,         to_foreign, to_foreign};
  constexpr std::uint64_t code = SHF_ALLOC | SHF_EXECINSTR;
  program.add_section(program.described(".plt", SHT_PROGBITS, code, linkage_start),
                      "\xf3\x0f\x1e\xfa\xf2\xff\x25" + bytes_of(std::uint32_t{slot_start - linkage_start - 11}));
  program.add_section(program.described(".stubs", SHT_PROGBITS, code, stubs_start), std::string(stub_bytes, '\xcc'));
  program.add_section(program.described(".rodata", SHT_PROGBITS, SHF_ALLOC, stamp_start), bytes_of(stamp));
  program.add_section(program.described(".stack_sizes", SHT_PROGBITS), bytes_of(entry_of(3)) + "\x80\x04");
  program.add_section(program.described(".dynsym", SHT_DYNSYM, 0, 0, name_section), program.symbol_entry(1));
  return program.file();
}

}  // namespace ldb::fuzz
