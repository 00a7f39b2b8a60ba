// Follows a change in a path's time further down, by what is too rough to find a change with: calls near the
// resolution, and samples. It goes only as deep as one function clearly has the change and no other does.
#pragma once

#include "profiler/analysis/diff/comparison.hpp"
#include "profiler/analysis/diff/path_tree.hpp"

namespace ldb::analysis::diff {

struct unexplained_change {
  path_id path = no_path;
  double before_ns = 0;
  double ns = 0;             // for each occurrence
  double machine_speed = 1;  // the factor by which everything else changed
  bool is_own_time = false;  // so its measured calls are in the clear
};

// Lengthens the deviation's path, if it can, and then gives how its last function changed. It becomes a deviation of a
// count where that is called more or less often.
std::optional<shift> follow_to_culprit(const path_tree& tree, const unexplained_change& change, deviation& found);

// The functions in which the samples find most of a path's time.
std::vector<std::string> busiest_chain(const path_tree& tree, path_id path);

// The functions of the samples that were taken most in this wait in the kernel.
std::vector<std::string> sampled_chain(const path_tree& tree, path_id wait);

}  // namespace ldb::analysis::diff
