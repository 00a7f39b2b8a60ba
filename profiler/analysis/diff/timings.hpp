// The running times that can be compared, each judged against the others.
//
// A machine's speed differs from run to run, and no window of one run shows that. But it differs for all paths, so
// each path has the others as its witnesses: only what it has beyond them is its own change.
#pragma once

#include <optional>
#include <vector>

#include "profiler/analysis/diff/path_tree.hpp"

namespace ldb::analysis::diff {

// A machine is not taken to differ from itself by more than this factor.
inline constexpr double greatest_machine_factor = 2;

struct timing {
  path_id path = no_path;
  bool is_own_time = false;  // without its measured calls
  bool has_measured_calls = false;
  bool is_rare = false;
  series times{};  // for each occurrence
  noise assumed{};
  shift raw{};
  double sensitivity = 0;  // how far it swings between windows, beyond what its occurrences' spread would cause

  shift relative{};           // to its witnesses
  double machine_speed = 1;   // theirs
  double chance_alone = 1;    // of the raw change, on a machine that is the same throughout
  bool is_confirmed = false;  // the other ways to measure it agree
};

struct timing_set {
  std::vector<timing> timings;          // a path's comes before that of its parent
  std::optional<double> machine_speed;  // what the paths have in common, if there are several
};

// `least_change` is a logarithm.
timing_set judge_timings(const path_tree& tree, double least_change);

// The logarithm of the change in the rate of work.
double load_change(const path_tree& tree);

// The logarithm of how much longer the work took because workers waited for a CPU.
sides stretch_of(const path_tree& tree);

}  // namespace ldb::analysis::diff
