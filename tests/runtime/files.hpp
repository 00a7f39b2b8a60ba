// Files for the tests, in folders of their own.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tests/runtime/sockets.hpp"

namespace ldb::test {

// Removes itself, with all that is in it.
class scratch_folder {
 public:
  explicit scratch_folder(const std::string& parent = testing::TempDir());
  scratch_folder(const scratch_folder&) = delete;
  ~scratch_folder();

  std::string operator/(std::string_view name) const { return path_ + '/' + std::string{name}; }

  // Writes a file behind the runtime's back, and gives its path.
  std::string put(std::string_view name, std::string_view bytes) const;

 private:
  std::string path_;
};

// Drops the file from the page cache. False where that cannot be done, as on tmpfs.
bool evict(const fs::file& cached);

// Whether this file system lets anyone tell that a read would not wait.
bool can_tell_cached(const fs::file& warm);

std::string read_whole(const fs::file& source);

// The switches that `body` causes. It starts just after a wait, so that no yield for fairness is due.
std::uint64_t switches_in(const std::function<void()>& body);

}  // namespace ldb::test
