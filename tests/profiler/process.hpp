#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ldb::test {

// An empty folder that is removed with this.
class scratch_folder {
 public:
  scratch_folder();
  ~scratch_folder();
  scratch_folder(const scratch_folder&) = delete;
  scratch_folder& operator=(const scratch_folder&) = delete;

  std::string path(const std::string& name = "") const { return folder_ / name; }
  std::string write(const std::string& name, const std::string& bytes) const;  // gives the path

 private:
  std::filesystem::path folder_;
};

std::string read_file(const std::string& path);

struct process_result {
  int status = -1;  // if it was killed
  std::string output;
  std::string errors;
};

process_result run_process(std::vector<std::string> words);

}  // namespace ldb::test
