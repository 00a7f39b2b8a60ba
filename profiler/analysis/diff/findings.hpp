// The two halves of a comparison, each of which adds to its result.
#pragma once

#include "profiler/analysis/diff/comparison.hpp"
#include "profiler/analysis/diff/path_tree.hpp"

namespace ldb::analysis::diff {

// How often unchanged runs may alarm, for each of the four kinds of figure: durations, counts, waits and the load. It
// is divided among the paths.
inline constexpr double false_alarms_of_durations = 0.025;
inline constexpr double false_alarms_of_others = 0.005;

// `least_change` is a logarithm.

// What the program did: paths that came and went, their counts, and their running times.
void find_changes_in_work(const path_tree& tree, double least_change, comparison& result);

// What it waited for, the load, and the machine. These depend on the changes in work, which must be in `result`.
void find_changes_around(const path_tree& tree, double least_change, comparison& result);

}  // namespace ldb::analysis::diff
