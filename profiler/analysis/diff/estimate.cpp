#include "profiler/analysis/diff/estimate.hpp"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>

#include "profiler/inference/prediction.hpp"

namespace ldb::analysis::diff {
namespace {

constexpr double trimmed_below = 0.1;
constexpr double trimmed_above = 0.3;
constexpr std::size_t fewest_windows = 4;
constexpr double spread_of_one_occurrence = 0.15;  // where there are too few windows to measure it

// The assumed spread between runs weighs as much as this many baselines.
constexpr double assumed_runs = 12;

double square(double value) { return value * value; }

// The covariance of neighbours, less what chance alone would give.
double drift_of(const std::vector<double>& values, const inference::moments& all) {
  double sum = 0;
  for (std::size_t index = 1; index < values.size(); ++index)
    sum += (values[index] - all.mean()) * (values[index - 1] - all.mean());
  const auto count = static_cast<double>(values.size());
  return std::max(sum / (count - 1) - all.variance() / std::sqrt(count), 0.0);
}

}  // namespace

double median_of(std::vector<double> values) {
  if (values.empty()) return 0;
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

double score_for(double chance) {
  const boost::math::students_t student{assumed_runs};
  return quantile(complement(student, chance / 2));
}

std::optional<level> level_of(const run_series& windows, average how, double grain) {
  std::vector<double> values;
  fraction sum;
  for (const fraction& each : windows) {
    sum.top += each.top;
    sum.bottom += each.bottom;
    if (each.bottom > 0) values.push_back(std::max(each.top, 0.0) / each.bottom);
  }
  if (values.empty()) return std::nullopt;
  const auto count = static_cast<double>(values.size());
  level found{std::max(sum.top, 0.0) / sum.bottom};
  if (values.size() < fewest_windows) return level{found.value, square(spread_of_one_occurrence) / count};

  double kept_share = 1;
  if (how == average::trimmed) {
    std::vector<double> sorted = values;
    std::ranges::sort(sorted);
    const auto low = static_cast<std::size_t>(trimmed_below * count);
    const std::span kept =
        std::span{sorted}.subspan(low, sorted.size() - low - static_cast<std::size_t>(trimmed_above * count));
    inference::moments wide;
    for (const double value : sorted)
      wide.add(std::log(std::clamp(value, sorted[low / 2], sorted[sorted.size() - 1 - low]) + grain));
    found.swing = wide.variance();
    inference::moments middle;
    for (const double value : kept) middle.add(value);
    found.value = middle.mean();
    kept_share = static_cast<double>(kept.size()) / count;
    // Yuen's variance of a trimmed mean comes from the values held within the kept range.
    for (double& value : values) value = std::clamp(value, kept.front(), kept.back());
  }
  inference::moments all;
  for (const double value : values) all.add(value);
  found.variance = all.variance() / (count * square(kept_share) * square(found.value + grain));
  found.drift = drift_of(values, all) / square(found.value + grain);
  return found;
}

std::optional<shift> shift_of(const series& runs, average how, noise assumed) {
  const std::optional<level> last = level_of(runs.back(), how, assumed.grain);
  inference::moments logarithms;
  inference::moments variances;
  inference::moments drifts;
  for (const run_series& run : std::span{runs}.first(runs.size() - 1)) {
    const std::optional<level> each = level_of(run, how, assumed.grain);
    if (!each) continue;
    logarithms.add(std::log(each->value + assumed.grain));
    variances.add(each->variance);
    drifts.add(each->drift);
  }
  if (!last || logarithms.count() == 0) return std::nullopt;

  // Half of a drift is taken to average out within the run.
  const auto count = static_cast<double>(logarithms.count());
  const double within = variances.mean() + drifts.mean() / 2;
  const double freedom = assumed_runs + count - 1;
  const double between =
      (assumed_runs * (square(assumed.between_runs) + within) + (count - 1) * logarithms.variance()) / freedom;
  const double own = std::max(last->variance + last->drift / 2 - within, -assumed_runs / freedom * within);

  shift found{std::max(std::exp(logarithms.mean()) - assumed.grain, 0.0), last->value};
  found.change = std::log(last->value + assumed.grain) - logarithms.mean();
  found.error = std::sqrt(std::max(between * (1 + 1 / count) + own, 1e-12));
  found.chance = inference::student_tails(found.change / found.error, freedom);
  return found;
}

}  // namespace ldb::analysis::diff
