#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "profiler/format/records.hpp"

namespace ldb::analysis {

struct source_frame {
  std::string function;  // qualified, without template arguments or parameters; empty if unknown
  std::string file;      // empty if unknown
  unsigned line = 0;
  bool inlined = false;  // into the frame after it

  friend bool operator==(const source_frame&, const source_frame&) = default;
};

// Turns addresses into names.
class symbolizer {
 public:
  virtual ~symbolizer() = default;

  // The functions that made the call which returns to `return_address`, innermost first. Empty if nothing is known.
  virtual std::vector<source_frame> resolve(const trace::module_info& module, std::uint64_t return_address) = 0;

  // The last of those, which is not inlined, with the line at which it is defined.
  virtual source_frame definition(const trace::module_info& module, std::uint64_t return_address) = 0;

  // Why a module gives no names or no lines, as the end of a sentence that starts with its path. Empty if all is well.
  virtual std::string problem(const trace::module_info& module) = 0;
};

// Reads the modules' files on this machine: DWARF first, then the ELF symbol table. Never uses the network.
std::unique_ptr<symbolizer> make_file_symbolizer();

}  // namespace ldb::analysis
