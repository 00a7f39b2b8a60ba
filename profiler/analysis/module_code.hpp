// The machine code of a module, with its symbols and its rules for unwinding. It reads no debug information.
#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string_view>
#include <unordered_map>

#include "profiler/analysis/elf_file.hpp"
#include "profiler/format/records.hpp"

namespace ldb::analysis {

// Addresses are as the file numbers them.
class module_code {
 public:
  // Only a file with the recorded build-id is believed. Without one, nothing is known of any address.
  explicit module_code(const trace::module_info& module) : is_vdso_{module.path.starts_with("linux-vdso")} {
    file_ = is_vdso_ ? elf_file::own_vdso() : std::make_unique<elf_file>(module.path);
    const bool is_same =
        file_->failure().empty() && (module.build_id.empty() ? !is_vdso_ : file_->build_id() == module.build_id);
    if (is_same) {
      rules_.reset(dwarf_getcfi_elf(file_->handle()));
    } else {
      file_.reset();
    }
  }

  bool is_vdso() const noexcept { return is_vdso_; }
  bool is_readable() const noexcept { return file_ != nullptr; }

  // Null if there are none.
  Dwarf_Frame* rules_at(std::uint64_t address) {
    const auto [found, added] = frames_.try_emplace(address, nullptr, &std::free);
    if (Dwarf_Frame* frame = nullptr; added && rules_ && dwarf_cfi_addrframe(rules_.get(), address, &frame) == 0)
      found->second.reset(frame);
    return found->second.get();
  }

  // Still mangled, but without a suffix such as ".cold". Empty if unknown.
  std::string_view symbol_at(std::uint64_t address) {
    const char* const found = file_ ? file_->function_at(address) : nullptr;
    const std::string_view name = found != nullptr ? found : "";
    return name.substr(0, name.find('.', 1));
  }

  std::string_view code_before(std::uint64_t address, std::size_t count) const {
    return file_ && address >= count ? file_->code_at(address - count, count) : std::string_view{};
  }

 private:
  bool is_vdso_;
  std::unique_ptr<elf_file> file_;
  std::unique_ptr<Dwarf_CFI, decltype(&dwarf_cfi_end)> rules_{nullptr, &dwarf_cfi_end};
  std::unordered_map<std::uint64_t, std::unique_ptr<Dwarf_Frame, void (*)(void*)>> frames_;
};

}  // namespace ldb::analysis
