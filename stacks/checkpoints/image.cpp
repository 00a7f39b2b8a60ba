#include "stacks/checkpoints/image.hpp"

#include <gelf.h>

#include <algorithm>
#include <string>

namespace ldb::checkpoints {
namespace {

// Symbols may share the bytes of a name, so together their names may be longer than the file. No linker comes near
// this.
constexpr std::size_t most_name_bytes_per_file_byte = 64;

void require_intact(bool holds) {
  if (!holds) throw unusable_program{"its ELF tables are damaged"};
}

GElf_Shdr header_of(Elf_Scn* handle) {
  GElf_Shdr described;
  require_intact(gelf_getshdr(handle, &described) != nullptr);
  return described;
}

const symbol* find_in(const std::vector<symbol>& table, std::string_view name) noexcept {
  const auto found =
      std::ranges::find_if(table, [&](const symbol& each) { return each.is_defined && each.name == name; });
  return found != table.end() ? &*found : nullptr;
}

}  // namespace

image::image(std::span<std::uint8_t> file) : name_bytes_left_{most_name_bytes_per_file_byte * file.size()} {
  elf_version(EV_CURRENT);
  elf_.reset(elf_memory(reinterpret_cast<char*>(file.data()), file.size()));
  GElf_Ehdr header;
  if (!elf_ || gelf_getehdr(elf_.get(), &header) == nullptr) throw unusable_program{"it is not an ELF file"};
  if (header.e_machine != EM_X86_64 || header.e_ident[EI_CLASS] != ELFCLASS64)
    throw unusable_program{"it is not for x86-64"};

  read_sections(file);
  read_tables();
  for (const section& each : sections_)
    if (each.is_loaded && !each.bytes.empty()) loaded_.push_back(&each);
  std::ranges::sort(loaded_, {}, &section::start);
}

void image::read_sections(std::span<std::uint8_t> file) {
  // No byte belongs to two sections. Otherwise a small file could hold one large table thousands of times.
  std::size_t unclaimed_bytes = file.size();
  sections_.emplace_back();
  for (Elf_Scn* handle = nullptr; (handle = elf_nextscn(elf_.get(), handle)) != nullptr;) {
    const GElf_Shdr described = header_of(handle);
    section& added = sections_.emplace_back();
    if (described.sh_type == SHT_NOBITS) continue;

    require_intact(described.sh_size <= unclaimed_bytes && described.sh_offset <= file.size() - described.sh_size);
    unclaimed_bytes -= described.sh_size;
    added.start = described.sh_addr;
    added.bytes = file.subspan(described.sh_offset, described.sh_size);
    added.is_loaded = (described.sh_flags & SHF_ALLOC) != 0;
    added.is_code = (described.sh_flags & SHF_EXECINSTR) != 0;
  }
}

void image::read_tables() {
  std::size_t section_names = 0;
  require_intact(elf_getshdrstrndx(elf_.get(), &section_names) == 0);
  for (Elf_Scn* handle = nullptr; (handle = elf_nextscn(elf_.get(), handle)) != nullptr;) {
    const GElf_Shdr described = header_of(handle);
    section& own = sections_[elf_ndxscn(handle)];
    own.name = read_name(section_names, described.sh_name);
    if (described.sh_type == SHT_SYMTAB) symbols_ = read_symbols(handle, described.sh_link);
    if (described.sh_type == SHT_DYNSYM) dynamic_symbols_ = read_symbols(handle, described.sh_link);
    if (described.sh_type == SHT_RELA && !own.is_loaded && described.sh_info < sections_.size())
      relocation_tables_.emplace(&sections_[described.sh_info], handle);
  }
}

// Empty if there is none. elf_strptr() would inflate a table that claims to be compressed.
std::string_view image::read_name(std::size_t table, std::size_t offset) {
  if (table >= sections_.size() || offset >= sections_[table].bytes.size()) return "";
  const auto rest = sections_[table].bytes.subspan(offset);
  const std::string_view text{reinterpret_cast<const char*>(rest.data()), rest.size()};
  const std::size_t size = text.find('\0');
  require_intact(size != std::string_view::npos && size <= name_bytes_left_);
  name_bytes_left_ -= size;
  return text.substr(0, size);
}

std::vector<symbol> image::read_symbols(Elf_Scn* table, std::size_t names) {
  Elf_Data* const data = elf_getdata(table, nullptr);
  require_intact(data != nullptr);
  std::vector<symbol> found;
  for (GElf_Sym entry; gelf_getsym(data, static_cast<int>(found.size()), &entry) != nullptr;) {
    const std::string_view name = read_name(names, entry.st_name);
    found.push_back({name.substr(0, name.find('@')), entry.st_value, entry.st_size,
                     GELF_ST_TYPE(entry.st_info) == STT_FUNC, entry.st_shndx != SHN_UNDEF});
  }
  return found;
}

const symbol* image::find(std::string_view name) const noexcept { return find_in(symbols_, name); }

bool image::exports(std::string_view name) const noexcept { return find_in(dynamic_symbols_, name) != nullptr; }

std::vector<relocation> image::relocations_in(const section& relocated) const {
  std::vector<relocation> found;
  for (auto [table, end] = relocation_tables_.equal_range(&relocated); table != end; ++table) {
    Elf_Data* const data = elf_getdata(table->second, nullptr);
    require_intact(data != nullptr);
    GElf_Rela entry;
    for (int position = 0; gelf_getrela(data, position, &entry) != nullptr; ++position) {
      require_intact(GELF_R_SYM(entry.r_info) < symbols_.size());
      found.push_back({entry.r_offset, static_cast<std::uint32_t>(GELF_R_TYPE(entry.r_info)),
                       &symbols_[GELF_R_SYM(entry.r_info)], entry.r_addend});
    }
  }
  return found;
}

const section* image::section_at(address where) const noexcept {
  const auto after = std::ranges::upper_bound(loaded_, where, {}, &section::start);
  if (after == loaded_.begin()) return nullptr;
  const section* const found = *std::prev(after);
  return where - found->start < found->bytes.size() ? found : nullptr;
}

std::span<std::uint8_t> image::bytes_at(address where, std::uint64_t size) const {
  const section* const holder = section_at(where);
  require_intact(holder != nullptr && size <= holder->bytes.size() - (where - holder->start));
  return holder->bytes.subspan(where - holder->start, size);
}

bool image::has(address where, std::span<const std::uint8_t> expected) const noexcept {
  const section* const holder = section_at(where);
  if (holder == nullptr) return false;
  const auto rest = holder->bytes.subspan(where - holder->start);
  return rest.size() >= expected.size() && std::ranges::equal(rest.first(expected.size()), expected);
}

}  // namespace ldb::checkpoints
