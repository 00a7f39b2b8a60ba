#pragma once

#include <libelf.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace ldb::analysis {

// An executable, a shared library or a file of debug information, open for reading.
class elf_file {
 public:
  explicit elf_file(const std::string& path);
  ~elf_file();
  elf_file(const elf_file&) = delete;
  elf_file& operator=(const elf_file&) = delete;

  // The one that the kernel has mapped into this process. It has no file.
  static std::unique_ptr<elf_file> own_vdso();

  // Why it could not be opened; empty if it was. Nothing else may be called after a failure.
  const std::string& failure() const noexcept { return failure_; }

  Elf* handle() const noexcept { return elf_; }
  std::string build_id() const;    // raw bytes; empty if it has none
  std::string debug_link() const;  // the name of its separate debug file; empty if it has none

  // The symbol of the function that covers `address`, still mangled, or null.
  const char* function_at(std::uint64_t address);

  // Empty unless all of those bytes are executable.
  std::string_view code_at(std::uint64_t address, std::size_t count) const;

 private:
  struct symbol {
    std::uint64_t start = 0;
    std::uint64_t size = 0;
    const char* name = nullptr;
  };

  elf_file() = default;
  void load_symbols();

  int descriptor_ = -1;
  std::string image_;  // of one without a file
  Elf* elf_ = nullptr;
  std::string failure_;
  std::vector<symbol> symbols_;  // by start
  bool symbols_loaded_ = false;
};

}  // namespace ldb::analysis
