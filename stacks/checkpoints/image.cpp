#include "stacks/checkpoints/image.hpp"

#include <gelf.h>

#include <algorithm>
#include <string>

namespace ldb::checkpoints {
namespace {

void require_intact(bool holds) {
  if (!holds) throw unusable_program{"its ELF tables are damaged"};
}

std::string_view string_at(Elf* elf, std::size_t table, std::size_t offset) {
  const char* const text = elf_strptr(elf, table, offset);
  return text != nullptr ? text : "";
}

const symbol* find_in(const std::vector<symbol>& table, std::string_view name) noexcept {
  const auto found =
      std::ranges::find_if(table, [&](const symbol& each) { return each.is_defined && each.name == name; });
  return found != table.end() ? &*found : nullptr;
}

}  // namespace

image::image(std::span<std::uint8_t> file) {
  elf_version(EV_CURRENT);
  elf_.reset(elf_memory(reinterpret_cast<char*>(file.data()), file.size()));
  GElf_Ehdr header;
  if (!elf_ || gelf_getehdr(elf_.get(), &header) == nullptr) throw unusable_program{"it is not an ELF file"};
  if (header.e_machine != EM_X86_64 || header.e_ident[EI_CLASS] != ELFCLASS64)
    throw unusable_program{"it is not for x86-64"};

  std::size_t section_names = 0;
  require_intact(elf_getshdrstrndx(elf_.get(), &section_names) == 0);
  sections_.emplace_back();
  for (Elf_Scn* handle = nullptr; (handle = elf_nextscn(elf_.get(), handle)) != nullptr;) {
    GElf_Shdr described;
    require_intact(gelf_getshdr(handle, &described) != nullptr);
    section& added = sections_.emplace_back();
    added.name = string_at(elf_.get(), section_names, described.sh_name);
    if (described.sh_type == SHT_NOBITS) continue;

    require_intact(described.sh_offset <= file.size() && described.sh_size <= file.size() - described.sh_offset);
    added.start = described.sh_addr;
    added.bytes = file.subspan(described.sh_offset, described.sh_size);
    added.is_loaded = (described.sh_flags & SHF_ALLOC) != 0;
    added.is_code = (described.sh_flags & SHF_EXECINSTR) != 0;
    if (described.sh_type == SHT_SYMTAB) symbols_ = read_symbols(handle, described.sh_link);
    if (described.sh_type == SHT_DYNSYM) dynamic_symbols_ = read_symbols(handle, described.sh_link);
    if (described.sh_type == SHT_RELA && !added.is_loaded) tables_.push_back({described.sh_info, handle});
  }

  for (const section& each : sections_)
    if (each.is_loaded && !each.bytes.empty()) loaded_.push_back(&each);
  std::ranges::sort(loaded_, {}, &section::start);
}

std::vector<symbol> image::read_symbols(Elf_Scn* table, std::size_t names) const {
  Elf_Data* const data = elf_getdata(table, nullptr);
  require_intact(data != nullptr);
  std::vector<symbol> found;
  for (GElf_Sym entry; gelf_getsym(data, static_cast<int>(found.size()), &entry) != nullptr;) {
    const std::string_view name = string_at(elf_.get(), names, entry.st_name);
    found.push_back({name.substr(0, name.find('@')), entry.st_value, entry.st_size,
                     GELF_ST_TYPE(entry.st_info) == STT_FUNC, entry.st_shndx != SHN_UNDEF});
  }
  return found;
}

const symbol* image::find(std::string_view name) const noexcept { return find_in(symbols_, name); }

bool image::exports(std::string_view name) const noexcept { return find_in(dynamic_symbols_, name) != nullptr; }

std::vector<relocation> image::relocations_in(const section& relocated) const {
  std::vector<relocation> found;
  for (const auto& [index, handle] : tables_) {
    if (index >= sections_.size() || &sections_[index] != &relocated) continue;
    Elf_Data* const data = elf_getdata(handle, nullptr);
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
