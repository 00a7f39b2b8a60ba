#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "profiler/format/records.hpp"

namespace ldb::detail {

// The executable and libraries that are mapped into this process.
class loaded_modules {
 public:
  struct module {
    trace::module_info info;
    std::uintptr_t load_bias = 0;  // an address in the process, less this, is the one in the file
    std::uintptr_t start = 0;
    std::uintptr_t end = 0;
  };

  // Looks again if a library was loaded or unloaded since the last time.
  void refresh();

  const std::vector<module>& all() const noexcept { return modules_; }
  const module* containing(std::uintptr_t address) const noexcept;

  // Where the call is, as "server+0x1a2b", for when there is no ldbprof to give its name.
  std::string describe_call(std::uintptr_t return_address) const;

 private:
  std::vector<module> modules_;
  unsigned long long changes_seen_ = 0;
};

// The path of the running program.
std::string executable_path();

}  // namespace ldb::detail
