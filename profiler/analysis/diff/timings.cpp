#include "profiler/analysis/diff/timings.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "profiler/inference/prediction.hpp"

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
constexpr double cost_of_a_wait_ns = 8'000;  // in system calls and cold caches; half of it varies

// A neighbour on the same core may double the time of a hash table and leave a checksum alone, and may do so for
// a whole run. What feels it swings between windows too, and that measures how much.
constexpr double spread_for_each_swing = 0.65;
constexpr double least_sensitivity = 0.01;
constexpr double least_sign_of_the_machine = 0.04;
constexpr double greatest_multiple_of_a_witness = 1.5;
constexpr double greatest_allowance = 0.9;
constexpr double spread_of_an_allowance = 0.15;

// A birth is known to a tick, and the errors cancel but for this share of the resolution.
constexpr double bias_of_a_call = 0.05;
constexpr double bias_of_a_subtraction = 0.02;

constexpr std::size_t fewest_baselines_to_learn_from = 4;
constexpr double telling_swing = 0.04;  // baselines that differ by less leave a path's response as assumed

constexpr double grain_ns = 10;
constexpr std::size_t most_witnesses = 24;
constexpr double chance_of_a_changed_witness = 0.002;
constexpr double least_witness_share = 0.01;
constexpr double greatest_witness_error = 0.3;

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
      : tree_{tree},
        least_change_{least_change},
        load_change_{std::min(std::abs(load_change(tree)), std::abs(load_change(tree) + stretch_of(tree).change()))} {}

  timing_set finish() && {
    std::vector<bool> has_calls(tree_.size());
    for (path_id id = tree_.size(); id-- > 1;) {
      if (tree_[id].last.kind == step_kind::call && (tree_[id].is_measured || has_calls[id]))
        has_calls[tree_[id].parent] = true;
      if (!tree_[id].is_measured) continue;
      if (has_calls[id] && has_enough_clean(id)) {
        add_own_time(id);
      } else {
        add_whole_time(id, has_calls[id]);
      }
    }
    choose_witnesses(has_calls[outside]);
    for (timing& each : found_.timings) relate(each);
    dismiss_changed_witness();
    for (timing& each : found_.timings) {
      // What stayed as it was while all else changed is not to blame.
      const double own = each.relative.change > 0 ? each.raw.change : -each.raw.change;
      each.is_confirmed &= own >= std::min(least_change_, std::abs(each.relative.change)) / 2 &&
                           (!each.is_own_time || shows_in_whole(each));
    }

    std::vector<double> changes;
    changes.reserve(witnesses_.size());
    for (const witness& each : witnesses_)
      if (can_speak_of(*each.of, witnesses_.front().of->assumed)) changes.push_back(each.of->raw.change);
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

  // A regression may well swing by itself, so a side that does so alone counts for less.
  double sensitivity_of(const timing& judged, double magnified) const {
    const sides swing = tree_.sides_of([&](std::size_t run) {
      const std::optional<level> each = level_of(judged.times[run], average::trimmed, grain_ns);
      inference::moments by_chance;
      for (const fraction& window : judged.times[run])
        if (window.bottom > 0)
          by_chance.add(std::pow(tree_[judged.path].runs[run].spread * magnified, 2) / window.bottom);
      return each ? std::max(each->swing - by_chance.mean(), 0.0) : 0;
    });
    return std::min(std::sqrt((swing.before + swing.after) / 2), 2 * std::sqrt(swing.least()) + 0.08);
  }

  // `bias_ns` is what the way of measuring may add to each occurrence. A part that is left by subtraction
  // may vary as much as the whole, which for its size is `magnified`.
  bool add(timing added, double spread, double bias_ns, double magnified = 1) {
    const std::optional<shift> rough = shift_of(added.times, average::trimmed, {0, grain_ns});
    if (!rough) return false;
    const shared_path& path = tree_[added.path];
    const double ns = std::sqrt((rough->expected + grain_ns) * (rough->seen + grain_ns));
    const sides waits =
        tree_.sides_of([&](std::size_t run) { return share(path.runs[run].waits, tree_.count_of(added.path, run)); });
    bias_ns += cost_of_a_wait_ns * (waits.least() / 2 + std::abs(waits.change())) / (1 + ns / load_sensitive_ns);
    added.is_rare = tree_.counts_of(added.path).least() < fewest_occurrences;
    double variance = 0;
    for (const double part :
         {spread, spread_of_any_path, spread_of_short_work / (1 + ns / short_work_ns),
          0.4 * load_change_ / (1 + ns / load_sensitive_ns), bias_ns / ns, added.is_rare ? spread_of_rare_paths : 0,
          path.runs.back().is_wall_time ? spread_of_wall_time : 0})
      variance += part * part;
    added.assumed = {std::sqrt(variance), grain_ns};
    added.raw = *shift_of(added.times, average::trimmed, added.assumed);
    added.sensitivity = sensitivity_of(added, magnified);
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
    series times = whole_series(id, &cell::all);
    // What waits for the clock runs for less when it is descheduled, and a call that is born unseen seems shorter. The
    // other way, only the caches suffer.
    const std::optional<shift> plain = shift_of(times, average::plain);
    const bool may_be_cut = plain && plain->change * doubt.change() < 0;
    const double spread = has_clean ? 0 : (may_be_cut ? 0.3 : 0.08) * std::abs(doubt.change()) + 0.04 * doubt.most();
    const double bias_ns = path.last.kind == step_kind::call ? bias_of_a_call * tree_.resolution_ns() : 0;
    if (!add({id, false, has_calls, false, std::move(times)}, spread, bias_ns)) return;

    timing& added = found_.timings.back();
    added.is_confirmed =
        agrees(plain, added.raw, 0.3) &&
        (!has_clean || agrees(shift_of(whole_series(id, &cell::clean), average::trimmed), added.raw, 0.4));
    // A turn that finds more input does more. It is the same work only if all of them changed alike.
    if (path.last.kind == step_kind::turn && path.last.why > trace::reason::sleep) {
      const sides shortest = tree_.sides_of([&](std::size_t run) { return path.runs[run].short_ns + grain_ns; });
      const sides spreads = tree_.sides_of([&](std::size_t run) { return path.runs[run].spread; });
      added.is_confirmed &= agrees(shift{.change = std::log(shortest.after / shortest.before)}, added.raw, 0.5) &&
                            spreads.most() < 1.5 * spreads.least() + 0.1;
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
    const double magnified = std::clamp(share(clean.ns, clean.ns - calls.ns), 1.0, 100.0);
    if (add({id, true, true, false, std::move(times)}, 0, bias_ns, magnified))
      found_.timings.back().is_confirmed = true;
  }

  // Time that only moved between it and its calls, as when one is inlined or no longer timed, is no change.
  bool shows_in_whole(const timing& own) const {
    const std::optional<shift> whole = shift_of(whole_series(own.path, &cell::all), average::trimmed);
    return whole &&
           (whole->seen - whole->expected * own.machine_speed) / (own.raw.seen - own.raw.expected * own.machine_speed) >
               0.25;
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

  // A few microseconds of system calls say nothing of the machine that a millisecond of work had.
  static bool can_speak_of(const timing& speaker, noise judged) {
    return speaker.assumed.between_runs <= std::max(3 * spread_of_any_path, 2 * judged.between_runs);
  }

  // One function under several callers would vouch for itself. It may only where there is nothing else. A path's own
  // parts do if there are several, as one that changed is then outvoted.
  std::vector<const witness*> witnesses_for(const timing& judged) const {
    std::vector<const witness*> others;
    std::vector<const witness*> namesakes;
    std::vector<const witness*> parts;
    for (const witness& each : witnesses_) {
      if (!can_speak_of(*each.of, judged.assumed)) continue;
      const bool is_namesake = tree_[each.of->path].last.name == tree_[judged.path].last.name;
      (is_part_of(each.of->path, judged) ? parts : is_namesake ? namesakes : others).push_back(&each);
    }
    if (parts.size() > 1) others.insert(others.end(), parts.begin(), parts.end());
    return others.empty() ? namesakes : others;
  }

  // Where most witnesses went the same way, the machine was in another state. Then a path may have gone as far as any
  // of them, in proportion to how sensitive the two are.
  static double allowance_for(const timing& judged, const std::vector<const witness*>& witnesses, double common) {
    const double sign = judged.raw.change > 0 ? 1 : -1;
    std::size_t alike = 0;
    double furthest = 0;
    for (const witness* const each : witnesses) {
      if (sign * each->of->raw.change < least_sign_of_the_machine) continue;
      ++alike;
      // Both are rough, so their ratio is drawn towards one.
      const double multiple =
          std::pow((judged.sensitivity + least_sensitivity) / (each->of->sensitivity + least_sensitivity), 0.7);
      furthest = std::max(furthest, sign * each->of->raw.change * std::min(multiple, greatest_multiple_of_a_witness));
    }
    if (alike < 2 || 2 * alike < witnesses.size()) return common;
    return sign * std::max(sign * common, std::min(furthest, greatest_allowance));
  }

  static std::vector<double> changes_in(const std::vector<const witness*>& witnesses, std::size_t run) {
    std::vector<double> changes;
    for (const witness* const each : witnesses)
      if (const std::optional<level>& seen = each->levels[run])
        changes.push_back(std::log((seen->value + grain_ns) / (each->of->raw.expected + grain_ns)));
    return changes;
  }

  // What the machine accounts for in each run, as logarithms. The baselines show how the path follows its witnesses.
  // That holds for the new run if the machine was in a state that they have seen, and then the result is true.
  bool expect(const timing& judged, const std::vector<const witness*>& witnesses, std::vector<double>& speeds) const {
    double products = telling_swing * telling_swing;
    double squares = products;
    for (std::size_t run = 0; run <= tree_.latest(); ++run) {
      inference::moments state;
      for (const double each : changes_in(witnesses, run)) state.add(each);
      speeds.push_back(state.mean());
      const std::optional<level> own = level_of(judged.times[run], average::trimmed, grain_ns);
      if (!own || run == tree_.latest()) continue;
      products += state.mean() * std::log((own->value + grain_ns) / (judged.raw.expected + grain_ns));
      squares += state.mean() * state.mean();
    }
    const auto [least, most] = std::minmax_element(speeds.begin(), speeds.end() - 1);
    const double margin = (*most - *least) / 4;
    const bool is_known = tree_.latest() >= fewest_baselines_to_learn_from && *most - *least > 2 * telling_swing &&
                          speeds.back() >= *least - margin && speeds.back() <= *most + margin;
    for (double& each : speeds) each *= std::max(products / squares, 0.0);
    return is_known;
  }

  void relate(timing& judged) const {
    std::vector<const witness*> witnesses = witnesses_for(judged);
    if (std::abs(common_change(changes_in(witnesses, tree_.latest()))) > std::log(greatest_machine_factor))
      witnesses.clear();
    const double common = common_change(changes_in(witnesses, tree_.latest()));
    std::vector<double> speeds;
    const bool is_known_state = expect(judged, witnesses, speeds);
    // A machine that is slower in all things alike may be new to the baselines, and yet within their range.
    const bool is_uniform = std::ranges::all_of(
        witnesses, [&](const witness* each) { return std::abs(each->of->raw.change - common) < std::abs(common) / 3; });
    if (!is_known_state || is_uniform) speeds.back() = allowance_for(judged, witnesses, common);

    noise assumed = judged.assumed;
    assumed.between_runs =
        std::hypot(assumed.between_runs, spread_for_each_swing * judged.sensitivity / (is_known_state ? 2 : 1));
    judged.chance_alone = shift_of(judged.times, average::trimmed, assumed)->chance;
    assumed.between_runs =
        std::hypot(assumed.between_runs, spread_of_the_machine / static_cast<double>(1 + witnesses.size()),
                   spread_of_an_allowance * speeds.back());

    series by_run = judged.times;
    series by_window = judged.times;
    for (std::size_t run = 0; run < by_run.size(); ++run)
      for (std::size_t window = 0; window < window_count; ++window) {
        std::vector<double> swings;
        for (const witness* const each : witnesses)
          if (const fraction& then = each->of->times[run][window]; then.bottom > 0 && then.top > 0)
            swings.push_back(std::log((then.top / then.bottom + grain_ns) / (each->levels[run]->value + grain_ns)));
        by_run[run][window].top /= std::exp(speeds[run]);
        by_window[run][window].top /= std::exp(speeds[run] + median_of(std::move(swings)));
      }
    // Taking out each window's own speed helps where the machine swings, and harms where the witnesses do.
    const shift plain = *shift_of(by_run, average::trimmed, assumed);
    const shift steadied = *shift_of(by_window, average::trimmed, assumed);
    judged.relative = steadied.error < 0.9 * plain.error ? steadied : plain;
    judged.machine_speed = std::exp(is_known_state ? speeds.back() : common);
  }

  // One that changed by itself would make the others seem to have gone the opposite way.
  void dismiss_changed_witness() {
    const auto surest =
        std::ranges::min_element(witnesses_, {}, [](const witness& each) { return each.of->relative.chance; });
    if (witnesses_.size() < 3 || surest->of->relative.chance > chance_of_a_changed_witness ||
        std::abs(surest->of->relative.change) < least_change_)
      return;
    const timing* const dismissed = surest->of;
    witnesses_.erase(surest);
    for (timing& each : found_.timings)
      if (&each != dismissed) relate(each);
  }

  const path_tree& tree_;
  const double least_change_;
  const double load_change_;  // that the workers' wait for a CPU does not account for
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

sides stretch_of(const path_tree& tree) {
  return tree.sides_of(
      [&](std::size_t run) { return std::log1p(share(tree.runs()[run].descheduled_ns, tree.runs()[run].running_ns)); });
}

timing_set judge_timings(const path_tree& tree, double least_change) { return judge{tree, least_change}.finish(); }

}  // namespace ldb::analysis::diff
