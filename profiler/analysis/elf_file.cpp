#include "profiler/analysis/elf_file.hpp"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <tuple>

namespace ldb::analysis {

elf_file::elf_file(const std::string& path) {
  elf_version(EV_CURRENT);
  // The path comes from a trace, and may by now be a FIFO, on which a plain open would hang.
  descriptor_ = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  struct stat status{};
  if (descriptor_ < 0 || ::fstat(descriptor_, &status) != 0) {
    failure_ = std::generic_category().message(errno);
    return;
  }
  if (S_ISREG(status.st_mode)) elf_ = elf_begin(descriptor_, ELF_C_READ_MMAP, nullptr);
  if (elf_ == nullptr || elf_kind(elf_) != ELF_K_ELF) failure_ = "Not an ELF file";
}

std::unique_ptr<elf_file> elf_file::own_vdso() {
  elf_version(EV_CURRENT);
  std::unique_ptr<elf_file> file{new elf_file};
  if (const auto* const header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR))) {
    file->image_.assign(reinterpret_cast<const char*>(header),
                        header->e_shoff + std::size_t{header->e_shnum} * header->e_shentsize);
    file->elf_ = elf_memory(file->image_.data(), file->image_.size());
  }
  if (file->elf_ == nullptr) file->failure_ = "No vDSO";
  return file;
}

elf_file::~elf_file() {
  elf_end(elf_);
  if (descriptor_ >= 0) ::close(descriptor_);
}

std::string elf_file::build_id() const {
  const void* bytes = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(elf_, &bytes);
  return size > 0 ? std::string{static_cast<const char*>(bytes), static_cast<std::size_t>(size)} : std::string{};
}

std::string elf_file::debug_link() const {
  GElf_Word checksum = 0;
  const char* name = dwelf_elf_gnu_debuglink(elf_, &checksum);
  return name != nullptr ? name : "";
}

void elf_file::load_symbols() {
  symbols_loaded_ = true;
  for (Elf_Scn* section = elf_nextscn(elf_, nullptr); section != nullptr; section = elf_nextscn(elf_, section)) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr) continue;
    if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) continue;
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Sym entry;
    for (int index = 0; data != nullptr && gelf_getsym(data, index, &entry) != nullptr; ++index) {
      if (GELF_ST_TYPE(entry.st_info) != STT_FUNC || entry.st_shndx == SHN_UNDEF || entry.st_size == 0) continue;
      if (const char* name = elf_strptr(elf_, header.sh_link, entry.st_name))
        symbols_.push_back({entry.st_value, entry.st_size, name});
    }
  }
  // Of several names for one function, the last is found. So let that be the plainest: "write", and not "__write".
  const auto fanciness = [](const char* name) {
    return std::tuple{std::strspn(name, "_"), std::strlen(name), std::string_view{name}};
  };
  std::ranges::sort(symbols_, [&](const symbol& left, const symbol& right) {
    return left.start != right.start ? left.start < right.start : fanciness(right.name) < fanciness(left.name);
  });
}

std::string_view elf_file::code_at(std::uint64_t address, std::size_t count) const {
  std::size_t size = 0;
  const char* const bytes = elf_rawfile(elf_, &size);
  GElf_Phdr segment;
  for (int index = 0; bytes != nullptr && gelf_getphdr(elf_, index, &segment) != nullptr; ++index) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0 || segment.p_offset > size) continue;
    const std::string_view code = std::string_view{bytes, size}.substr(segment.p_offset, segment.p_filesz);
    const std::uint64_t offset = address - segment.p_vaddr;
    if (offset < code.size() && code.size() - offset >= count) return code.substr(offset, count);
  }
  return {};
}

const char* elf_file::function_at(std::uint64_t address) {
  if (!symbols_loaded_) load_symbols();
  auto found = std::ranges::upper_bound(symbols_, address, {}, &symbol::start);
  if (found == symbols_.begin()) return nullptr;
  --found;
  // In a stripped file the nearest symbol is usually some other function's.
  return address - found->start < found->size ? found->name : nullptr;
}

}  // namespace ldb::analysis
