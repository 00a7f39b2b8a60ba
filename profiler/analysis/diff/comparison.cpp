#include "profiler/analysis/diff/comparison.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "profiler/analysis/diff/findings.hpp"
#include "profiler/analysis/ranking.hpp"

namespace ldb::analysis::diff {
namespace {

// A comparison that would miss even this much says nothing.
constexpr double greatest_useful_effect = 0.75;

void warn_of_run(const named_run& run, std::vector<std::string>& warnings) {
  const run_summary& summary = run.summary;
  for (const std::string& each : summary.warnings)
    if (std::ranges::count(warnings, each) == 0) warnings.push_back(each);
  if (summary.is_truncated) warnings.push_back(run.source + " was cut short; what it holds is compared");
  if (summary.has_loss)
    warnings.push_back(run.source + " lost events, and those times are left out; record with a larger LDB_BUFFER");
  if (summary.has_too_many_paths)
    warnings.push_back(run.source +
                       " has too many paths, or too deep ones; some are left out or counted with their callers");
}

void warn_of_differences(const path_tree& tree, std::vector<std::string>& warnings) {
  const std::vector<run_summary>& runs = tree.runs();
  const run_summary& latest = runs.back();
  const auto first_other = [&](auto figure) {
    return std::ranges::find_if(
        runs, [&](const run_summary& each) { return std::invoke(figure, each) != std::invoke(figure, latest); });
  };
  if (const auto other = first_other(&run_summary::program); other != runs.end())
    warnings.push_back("the runs are of different programs, " + other->program + " and " + latest.program);
  if (first_other(&run_summary::workers) != runs.end())
    warnings.emplace_back("the runs had different numbers of workers");
  if (!tree.has_names()) {
    warnings.emplace_back(
        "functions are left out, as not every run has their names. Before you rebuild a program, keep its baseline "
        "with ldbprof diff BASE... --save FILE");
  } else if (first_other([](const run_summary& each) { return each.resolution_ns > 0; }) != runs.end()) {
    warnings.emplace_back("only some runs timed their calls, so those are left out; build both sides in the same way");
  }
}

// Any two servers have a main(), and many a request named GET.
bool shares_its_names(const path_tree& tree) {
  std::map<std::string, sides> uses;
  for (path_id id = 1; id < tree.size(); ++id) {
    if (tree[id].last.kind == step_kind::sample) continue;
    for (const std::string& name : tree.names_of(id)) {
      if (name == "main" || name.starts_with("main::")) continue;
      uses[name].before += tree.counts_of(id).before;
      uses[name].after += tree.counts_of(id).after;
    }
  }
  sides names;
  double shared = 0;
  for (const auto& [name, count] : uses) {
    names.before += count.before > 0 ? 1 : 0;
    names.after += count.after > 0 ? 1 : 0;
    shared += count.least() > 0 ? 1 : 0;
  }
  return shared > names.least() / 2 || names.most() == 0;
}

}  // namespace

comparison compare_runs(std::vector<named_run> runs, const comparison_options& options) {
  comparison result;
  std::vector<run_summary> summaries;
  for (named_run& run : runs) {
    warn_of_run(run, result.warnings);
    run_outline outline{run.summary.program, run.summary.duration_ns};
    for (const path_figures& path : run.summary.paths)
      for (const cell& figures : path.windows)
        outline.requests += path.last.kind == step_kind::request ? figures.all.count : 0;
    result.baselines.push_back(std::move(outline));
    summaries.push_back(std::move(run.summary));
  }
  result.latest = std::move(result.baselines.back());
  result.baselines.pop_back();

  const path_tree tree{std::move(summaries)};
  warn_of_differences(tree, result.warnings);
  result.resolution_ns = tree.resolution_ns();
  result.is_unrelated = std::ranges::count(result.baselines, result.latest.program, &run_outline::program) == 0 &&
                        !shares_its_names(tree);
  if (result.is_unrelated) return result;

  const double least_change = std::log1p(options.least_effect);
  find_changes_in_work(tree, least_change, result);
  find_changes_around(tree, least_change, result);
  for (std::vector<deviation>* const list : {&result.deviations, &result.observations, &result.undecided})
    rank_by(*list, [](const deviation& each) { return std::abs(each.impact_ns); });

  const sides requests = tree.counts_of(outside);
  const bool lacks_requests = tree.has_requests() && requests.least() == 0;
  if (lacks_requests)
    result.warnings.emplace_back(requests.after == 0 ? "no request finished in the new run"
                                                     : "no request finished in the baselines");
  result.is_inconclusive =
      result.deviations.empty() && (result.is_inconclusive || lacks_requests ||
                                    result.detectable > std::max(greatest_useful_effect, 2 * options.least_effect));
  return result;
}

}  // namespace ldb::analysis::diff
