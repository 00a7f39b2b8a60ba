#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "profiler/cli/output.hpp"

namespace ldb::cli {

// An output that is written piece by piece, and takes the place of an earlier file only once it is whole. A pipe or a
// device is written directly, and so is "-", the standard output. Everything throws command_error.
class staged_file {
 public:
  explicit staged_file(const std::string& path);
  ~staged_file();  // discards it, unless it was committed
  staged_file(const staged_file&) = delete;
  staged_file& operator=(const staged_file&) = delete;

  bool is_terminal() const;
  void write(std::string_view bytes) { write_all(file_->get(), bytes, name_); }
  void commit();

 private:
  void adopt(int descriptor);

  std::string name_;
  std::string target_;  // with its links followed
  std::string draft_;   // beside that; empty if there is none
  std::optional<owned_descriptor> file_;
};

}  // namespace ldb::cli
