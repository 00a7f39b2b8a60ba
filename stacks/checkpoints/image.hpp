// A linked program in memory, read through libelf and changed in place. Whatever its tables claim, reading them takes
// time and memory in proportion to the file.
#pragma once

#include <libelf.h>

#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <span>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace ldb::checkpoints {

// Its text completes the sentence "The program cannot have linked stacks: ...".
struct unusable_program : std::runtime_error {
  using std::runtime_error::runtime_error;
};

using address = std::uint64_t;

struct symbol {
  std::string_view name;  // without a version
  address start = 0;
  std::uint64_t size = 0;
  bool is_function = false;
  bool is_defined = false;
};

struct section {
  std::string_view name;
  address start = 0;
  std::span<std::uint8_t> bytes;
  bool is_loaded = false;
  bool is_code = false;
};

struct relocation {
  address place = 0;
  std::uint32_t type = 0;
  const symbol* target = nullptr;
  std::int64_t addend = 0;
};

class image {
 public:
  // Throws unusable_program, as does everything here that is given an address outside the file.
  explicit image(std::span<std::uint8_t> file);

  const std::vector<section>& sections() const noexcept { return sections_; }
  const std::vector<symbol>& symbols() const noexcept { return symbols_; }
  const std::vector<symbol>& dynamic_symbols() const noexcept { return dynamic_symbols_; }

  // Null if it is not defined.
  const symbol* find(std::string_view name) const noexcept;
  bool exports(std::string_view name) const noexcept;

  // Those that the linker applied and kept, under --emit-relocs.
  std::vector<relocation> relocations_in(const section& relocated) const;

  const section* section_at(address where) const noexcept;
  std::span<std::uint8_t> bytes_at(address where, std::uint64_t size) const;

  // Whether these bytes stand there. Anywhere outside the file they do not.
  bool has(address where, std::span<const std::uint8_t> expected) const noexcept;

  template <typename Value>
  Value read(address where) const {
    Value value;
    std::memcpy(&value, bytes_at(where, sizeof value).data(), sizeof value);
    return value;
  }

  template <typename Value>
  void write(address where, const Value& value) {
    std::memcpy(bytes_at(where, sizeof value).data(), &value, sizeof value);
  }

 private:
  void read_sections(std::span<std::uint8_t> file);
  void read_tables();
  std::vector<symbol> read_symbols(Elf_Scn* table, std::size_t names);
  std::string_view read_name(std::size_t table, std::size_t offset);

  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
  std::vector<section> sections_;       // by index
  std::vector<const section*> loaded_;  // by address
  std::vector<symbol> symbols_;
  std::vector<symbol> dynamic_symbols_;
  std::multimap<const section*, Elf_Scn*> relocation_tables_;  // by the section that they apply to
  std::size_t name_bytes_left_;
};

}  // namespace ldb::checkpoints
