// Functions, inlined calls and lines from DWARF.
//
// libdw's own look-ups are not enough. dwarf_addrdie() needs .debug_aranges, which clang does not write, and
// dwarf_getscopes() misses a lambda's code where g++ nests its entry in a function that lies elsewhere. So each
// compilation unit is walked once, when an address first falls in it.
#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "profiler/analysis/symbolizer.hpp"

namespace ldb::analysis {

class debug_info {
 public:
  explicit debug_info(Elf* file);  // which must outlive this
  ~debug_info();
  debug_info(const debug_info&) = delete;
  debug_info& operator=(const debug_info&) = delete;

  bool empty() const noexcept { return units_.empty(); }

  // Innermost first; empty if no unit covers the address. The last frame has no name if only its line is known.
  std::vector<source_frame> frames_at(std::uint64_t address);

  // The file and line that define the function whose code this is, without its name.
  source_frame definition_at(std::uint64_t address);

 private:
  struct code_range {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    Dwarf_Die entry{};
  };

  struct unit_index {
    std::vector<code_range> functions;
    std::unordered_map<const void*, Dwarf_Die> scopes;  // what encloses each function, type and namespace
  };

  static void add_ranges(std::vector<code_range>& ranges, Dwarf_Die entry);
  static const code_range* covering(const std::vector<code_range>& ranges, std::uint64_t address);
  static void walk(unit_index& index, Dwarf_Die parent, Dwarf_Die* scope, int depth);
  const unit_index& index_of(Dwarf_Die entry);
  std::string qualified_name(Dwarf_Die entry, int depth);

  Dwarf* dwarf_;
  std::vector<code_range> units_;
  std::unordered_map<const Dwarf_CU*, unit_index> indexes_;
};

}  // namespace ldb::analysis
