#include "profiler/analysis/diff/timings.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ldb::analysis::diff {
namespace {

// The assumed spreads between runs, as standard deviations of a logarithm.
constexpr double spread_of_any_path = 0.02;
constexpr double spread_of_the_machine = 0.04;  // which witnesses take away
constexpr double spread_of_rare_paths = 0.05;
constexpr double spread_of_wall_time = 0.1;

// Short work depends on the state of the caches, and that on the load. Each effect is half as large at its length.
constexpr double spread_of_short_work = 0.16;
constexpr double short_work_ns = 3'000;
constexpr double load_sensitive_ns = 30'000;
constexpr double cost_of_a_wait_ns = 8'000;

// A birth is known to a tick, and the errors cancel but for this share of the resolution.
constexpr double bias_of_a_call = 0.05;
constexpr double bias_of_a_subtraction = 0.02;

constexpr double grain_ns = 10;
constexpr std::size_t most_witnesses = 24;
constexpr double least_witness_share = 0.01;
constexpr double greatest_witness_error = 0.2;

double share(double part, double whole) { return whole > 0 ? part / whole : 0; }

// A zone that only one side has leaves its time with the scope around it. So adding a zone changes nothing.
fraction whole_time(const path_tree& tree, path_id id, std::size_t run, std::size_t window, amount cell::* which) {
  const cell& own = tree[id].at(run, window);
  fraction time{(own.*which).ns, (own.*which).count};
  for (const path_id child : tree[id].children)
    if (tree[child].last.kind == step_kind::zone && !tree[child].is_measured)
      time.top += tree.whole_ns(child, run, window) * share(time.bottom, own.all.count);
  return time;
}

// Of the nearest measured calls below it, within its clean occurrences.
amount measured_calls(const path_tree& tree, path_id id, std::size_t run, std::size_t window) {
  amount sum;
  for (const path_id child : tree[id].children) {
    if (tree[child].last.kind != step_kind::call) continue;
    const cell& figures = tree[child].at(run, window);
    if (tree[child].is_measured) {
      sum += figures.nested;
    } else if (figures.clean.ns > 0) {
      const amount below = measured_calls(tree, child, run, window);
      const double scale = figures.nested.ns / figures.clean.ns;
      sum += {below.count * scale, below.ns * scale};
    }
  }
  return sum;
}

class judge {
 public:
  judge(const path_tree& tree, double least_change)
      : tree_{tree}, least_change_{least_change}, load_change_{std::abs(load_change(tree))} {}

  timing_set finish() && {
    std::vector<bool> has_calls(tree_.size());
    for (path_id id = tree_.size(); id-- > 1;) {
      if (tree_[id].last.kind == step_kind::call && (tree_[id].is_measured || has_calls[id]))
        has_calls[tree_[id].parent] = true;
      if (!tree_[id].is_measured) continue;
      if (has_calls[id] && has_enough_clean(id)) add_own_time(id);
      add_whole_time(id, has_calls[id]);
    }
    choose_witnesses(has_calls[outside]);
    for (timing& each : found_.timings) relate(each);

    std::vector<double> changes;
    changes.reserve(witnesses_.size());
    for (const witness& each : witnesses_) changes.push_back(each.of->raw.change);
    if (changes.size() > 1) found_.machine_speed = std::exp(common_change(changes));
    return std::move(found_);
  }

 private:
  struct witness {
    const timing* of = nullptr;
    std::vector<std::optional<level>> levels;
  };

  // The median; between two, the nearer to no change.
  static double common_change(std::vector<double> changes) {
    if (changes.empty()) return 0;
    std::ranges::sort(changes);
    return std::clamp(0.0, changes[(changes.size() - 1) / 2], changes[changes.size() / 2]);
  }

  series whole_series(path_id id, amount cell::* which) const {
    return series_of(tree_.runs().size(),
                     [&](std::size_t run, std::size_t window) { return whole_time(tree_, id, run, window, which); });
  }

  bool has_enough_clean(path_id id) const {
    const sides clean = tree_.sides_of([&](std::size_t run) { return tree_[id].totals[run].clean.count; });
    return clean.least() >= std::min(fewest_occurrences, tree_.counts_of(id).least());
  }

  bool agrees(const std::optional<shift>& other, const shift& raw, double least_share) const {
    return other && (raw.change > 0 ? other->change : -other->change) >= least_share * least_change_;
  }

  // `bias_ns` is what the way of measuring may add to each occurrence.
  bool add(timing added, double spread, double bias_ns) {
    const std::optional<shift> rough = shift_of(added.times, average::trimmed, {0, grain_ns});
    if (!rough) return false;
    const shared_path& path = tree_[added.path];
    const double ns = std::sqrt((rough->expected + grain_ns) * (rough->seen + grain_ns));
    const sides waits = tree_.sides_of([&](std::size_t run) {
      double count = 0;
      for (const path_id child : path.children)
        if (tree_[child].last.kind == step_kind::wait) count += tree_.count_of(child, run);
      return share(count, tree_.count_of(added.path, run));
    });
    added.is_rare = tree_.counts_of(added.path).least() < fewest_occurrences;
    double variance = 0;
    for (const double part :
         {spread, spread_of_any_path, spread_of_short_work / (1 + ns / short_work_ns),
          0.4 * load_change_ / (1 + ns / load_sensitive_ns),
          (bias_ns + cost_of_a_wait_ns * std::abs(waits.change())) / ns, added.is_rare ? spread_of_rare_paths : 0,
          path.runs.back().is_wall_time ? spread_of_wall_time : 0})
      variance += part * part;
    added.assumed = {std::sqrt(variance), grain_ns};
    added.raw = *shift_of(added.times, average::trimmed, added.assumed);
    found_.timings.push_back(std::move(added));
    return true;
  }

  // Occurrences that were disturbed may be off either way, and the clean ones are biased towards the short. So a
  // change must show in both.
  void add_whole_time(path_id id, bool has_calls) {
    const shared_path& path = tree_[id];
    const bool has_clean = has_enough_clean(id);
    const sides doubt = tree_.sides_of([&](std::size_t run) {
      return share(path.runs[run].doubtful_ns, path.runs[run].doubtful_ns + path.totals[run].all.ns);
    });
    const double spread = has_clean ? 0 : 0.3 * std::abs(doubt.change()) + 0.05 * doubt.most();
    const double bias_ns = path.last.kind == step_kind::call ? bias_of_a_call * tree_.resolution_ns() : 0;
    if (!add({id, false, has_calls, false, whole_series(id, &cell::all)}, spread, bias_ns)) return;

    timing& added = found_.timings.back();
    added.is_confirmed =
        agrees(shift_of(added.times, average::plain), added.raw, 0.3) &&
        (!has_clean || agrees(shift_of(whole_series(id, &cell::clean), average::trimmed), added.raw, 0.4));
    // A turn that finds more input does more. Only if its shortest changed too is it the same work.
    if (path.last.kind == step_kind::turn && path.last.why > trace::reason::sleep) {
      const sides shortest = tree_.sides_of([&](std::size_t run) { return path.runs[run].short_ns + grain_ns; });
      added.is_confirmed &= agrees(shift{.change = std::log(shortest.after / shortest.before)}, added.raw, 0.5);
    }
  }

  void add_own_time(path_id id) {
    amount calls;
    amount clean;
    series times = series_of(tree_.runs().size(), [&](std::size_t run, std::size_t window) {
      fraction time = whole_time(tree_, id, run, window, &cell::clean);
      const amount inside = measured_calls(tree_, id, run, window);
      calls += inside;
      clean += {time.bottom, time.top};
      time.top -= inside.ns;
      return time;
    });
    const double bias_ns = bias_of_a_call * tree_.resolution_ns() * (1 + share(calls.count, clean.count)) +
                           bias_of_a_subtraction * share(calls.ns, clean.count);
    if (!add({id, true, true, false, std::move(times)}, 0, bias_ns)) return;

    // Time that only moved between it and its calls, as when one is inlined or no longer timed, is no change.
    timing& added = found_.timings.back();
    const std::optional<shift> whole = shift_of(whole_series(id, &cell::all), average::trimmed);
    added.is_confirmed = whole && (whole->seen - whole->expected) * (added.raw.seen - added.raw.expected) > 0;
  }

  void choose_witnesses(bool has_calls_outside) {
    const auto weight = [&](const timing& each) { return each.raw.expected * tree_.counts_of(each.path).before; };
    const double all_ns = tree_.sides_of([&](std::size_t run) { return tree_.runs()[run].running_ns; }).before;
    for (const timing& each : found_.timings) {
      const bool overlaps = (each.has_measured_calls && !each.is_own_time) ||
                            (has_calls_outside && tree_[each.path].last.kind == step_kind::turn);
      if (overlaps || each.raw.error > greatest_witness_error || weight(each) < least_witness_share * all_ns) continue;
      witness& added = witnesses_.emplace_back(witness{&each, {}});
      for (const run_series& run : each.times) added.levels.push_back(level_of(run, average::trimmed, grain_ns));
    }
    std::ranges::sort(witnesses_, std::greater{}, [&](const witness& each) { return weight(*each.of); });
    witnesses_.resize(std::min(witnesses_.size(), most_witnesses));
  }

  bool is_part_of(path_id inner, const timing& outer) const {
    if (outer.is_own_time) return inner == outer.path;
    while (inner != outer.path && tree_[inner].last.kind == step_kind::call) inner = tree_[inner].parent;
    const shared_path& path = tree_[outer.path];
    return inner == outer.path || (inner == outside && (path.last.kind == step_kind::turn || path.is_lifelong));
  }

  // One function under several callers would vouch for itself. It may only where there is nothing else.
  std::vector<const witness*> witnesses_for(const timing& judged) const {
    std::vector<const witness*> others;
    std::vector<const witness*> namesakes;
    for (const witness& each : witnesses_)
      if (!is_part_of(each.of->path, judged))
        (tree_[each.of->path].last.name == tree_[judged.path].last.name ? namesakes : others).push_back(&each);
    return others.empty() ? namesakes : others;
  }

  void relate(timing& judged) const {
    std::vector<const witness*> witnesses = witnesses_for(judged);
    const auto changes_in = [&](std::size_t run) {
      std::vector<double> changes;
      for (const witness* const each : witnesses)
        if (const std::optional<level>& seen = each->levels[run])
          changes.push_back(std::log((seen->value + grain_ns) / (each->of->raw.expected + grain_ns)));
      return changes;
    };
    if (std::abs(common_change(changes_in(tree_.latest()))) > std::log(greatest_machine_factor)) witnesses.clear();

    // Kinds of code do not feel a slower machine alike, and witnesses that disagree show by how much.
    std::vector<double> distances = changes_in(tree_.latest());
    const double common = common_change(distances);
    for (double& each : distances) each = std::abs(each - common);
    noise assumed = judged.assumed;
    assumed.between_runs =
        std::hypot(assumed.between_runs, spread_of_the_machine / static_cast<double>(1 + witnesses.size()),
                   std::max(0.2 * std::abs(common), std::abs(common_change(distances))));

    series by_run = judged.times;
    series by_window = judged.times;
    for (std::size_t run = 0; run < by_run.size(); ++run) {
      const double speed = run == tree_.latest() ? common : median_of(changes_in(run));
      for (std::size_t window = 0; window < window_count; ++window) {
        std::vector<double> swings;
        for (const witness* const each : witnesses)
          if (const fraction& then = each->of->times[run][window]; then.bottom > 0 && then.top > 0)
            swings.push_back(std::log((then.top / then.bottom + grain_ns) / (each->levels[run]->value + grain_ns)));
        by_run[run][window].top /= std::exp(speed);
        by_window[run][window].top /= std::exp(speed + median_of(std::move(swings)));
      }
    }
    // Taking out each window's own speed helps where the machine swings, and harms where the witnesses do.
    const shift plain = *shift_of(by_run, average::trimmed, assumed);
    const shift steadied = *shift_of(by_window, average::trimmed, assumed);
    judged.relative = steadied.error < 0.9 * plain.error ? steadied : plain;
    judged.machine_speed = std::exp(common);
    judged.is_confirmed &= agrees(judged.raw, judged.relative, 0.5);
  }

  const path_tree& tree_;
  const double least_change_;
  const double load_change_;
  timing_set found_;
  std::vector<witness> witnesses_;
};

}  // namespace

double load_change(const path_tree& tree) {
  const sides rate = tree.sides_of([&](std::size_t run) {
    const std::vector<double>& lengths = tree.runs()[run].window_ns;
    return share(tree.count_of(outside, run), std::reduce(lengths.begin(), lengths.end()));
  });
  return rate.least() > 0 ? std::log(rate.after / rate.before) : 0;
}

timing_set judge_timings(const path_tree& tree, double least_change) { return judge{tree, least_change}.finish(); }

}  // namespace ldb::analysis::diff
