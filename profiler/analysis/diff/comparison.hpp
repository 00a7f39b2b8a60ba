// How a run differs from its baselines. docs/diff.md has the method.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "profiler/analysis/diff/run_summary.hpp"

namespace ldb::analysis::diff {

enum class metric : std::uint8_t {
  duration,     // running time, in nanoseconds for each occurrence
  count,        // occurrences
  wait,         // nanoseconds
  load,         // requests a second; without requests, occurrences of the path
  descheduled,  // nanoseconds that workers waited for a CPU
  queueing,     // nanoseconds that work waited for a worker
  speed,        // the running time that all paths have in common, where the baselines have 1
};

// What names the last step of a path.
enum class evidence : std::uint8_t {
  measured,
  calls,          // the figures are those of a step further up, and logged calls lead from there
  samples,        // the same by samples
  first_samples,  // and the time may as well have gone to something before the turn's first sample
};

struct deviation {
  std::vector<std::string> path{};  // outermost first
  metric what = metric::duration;
  bool is_internal = false;
  double expected = 0;
  double seen = 0;
  std::string per{};     // the step for each of whose occurrences those two are; empty if it is no step
  double impact_ns = 0;  // over the new run; below zero for an improvement
  double chance = 1;     // of such a change in this one figure between unchanged runs
  evidence named_by = evidence::measured;
  bool includes_calls = false;  // a duration is that of calls too, which could not be told apart

  trace::reason why = trace::reason::none;  // of a wait
  std::string lock{};
  bool is_wait = false;

  std::vector<std::vector<std::string>> other_paths{};  // that end in the same function, and changed in the same way

  bool is_improvement() const noexcept { return what != metric::load && seen < expected; }
};

struct run_outline {
  std::string program;
  double duration_ns = 0;
  double requests = 0;
};

struct comparison {
  std::vector<deviation> deviations;  // the largest first

  // External changes that unchanged runs on a busy machine show too, or that follow from a deviation.
  std::vector<deviation> observations;

  // Running times that changed, by no more than a busy machine can change such a path.
  std::vector<deviation> undecided;

  std::vector<run_outline> baselines;
  run_outline latest;
  std::size_t compared_paths = 0;
  double resolution_ns = 0;      // the coarsest; zero unless every run timed its calls
  double detectable = 0;         // the relative change that would be found in a typical path; zero if none would
  bool is_inconclusive = false;  // there was too little to compare
  bool is_unrelated = false;     // other programs, with few names in common
  std::vector<std::string> warnings;
};

struct comparison_options {
  double least_effect = 0.15;
};

struct named_run {
  std::string source;  // for warnings
  run_summary summary;
};

// The last is the new run. There must be at least two.
comparison compare_runs(std::vector<named_run> runs, const comparison_options& options = {});

}  // namespace ldb::analysis::diff
