// The step after the link, which turns a program with sleds into one on linked stacks.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "stacks/checkpoints/program.hpp"

namespace ldb::checkpoints {

struct link_options {
  std::uint64_t max_path_bytes = 256;
  std::uint64_t min_chunk_bytes = 2048;
  std::uint64_t first_chunk_bytes = 1024;
  bool hoists = true;
};

// Its names point into the image.
struct link_result {
  call_graph graph;
  std::vector<std::uint64_t> chunk_bytes;  // that each function's check links; zero for none, or one for foreign code
  std::size_t foreign_calls = 0;
  std::size_t indirect_calls = 0;
};

// Gives nothing, and changes nothing, if the program does not hold the runtime for linked stacks. After
// unusable_program the file may be half done, but is not stamped, and so refuses to start threads.
std::optional<link_result> link_stacks(image& file, const link_options& options);

}  // namespace ldb::checkpoints
