// From the windows of several runs to one question: is the last run's figure like those of the others?
//
// Windows show how well a run's figure is known, and nothing of what differs between runs: where memory lies, which
// CPU it got, what its neighbours did. So the spread between runs starts from an assumed one, and the baselines correct
// that as their number grows. The test is a prediction interval on the logarithm.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "profiler/analysis/diff/run_summary.hpp"

namespace ldb::analysis::diff {

struct fraction {
  double top = 0;
  double bottom = 0;  // zero where a window says nothing
};

using run_series = std::array<fraction, window_count>;
using series = std::vector<run_series>;  // the baselines, and then the new run

// `figure` is given a run and a window.
template <typename Figure>
series series_of(std::size_t runs, Figure figure) {
  series made(runs);
  for (std::size_t run = 0; run < runs; ++run)
    for (std::size_t window = 0; window < window_count; ++window) made[run][window] = figure(run, window);
  return made;
}

enum class average : std::uint8_t {
  plain,
  trimmed,  // without the highest windows and a few of the lowest, as a disturbance only ever adds time
};

// One run's figure. The variances are those of its logarithm.
struct level {
  double value = 0;
  double variance = 0;
  double swing = 0;  // between windows
  double drift = 0;  // of slow changes within the run, which will differ between runs too
};

// Nothing if no window says anything. `grain` is added to every value, so that zero has a logarithm.
std::optional<level> level_of(const run_series& windows, average how, double grain);

struct shift {
  double expected = 0;
  double seen = 0;
  double change = 0;  // the logarithm of their ratio
  double chance = 1;  // of one as large between unchanged runs
  double error = 0;   // the standard deviation of `change` between those
};

struct noise {
  double between_runs = 0;  // the assumed standard deviation of the logarithm
  double grain = 1e-9;
};

// Nothing unless the new run and a baseline both have the figure.
std::optional<shift> shift_of(const series& runs, average how, noise assumed = {});

// How many standard deviations a change needs, to be less likely than this with one baseline.
double score_for(double chance);

// Zero for none.
double median_of(std::vector<double> values);

}  // namespace ldb::analysis::diff
