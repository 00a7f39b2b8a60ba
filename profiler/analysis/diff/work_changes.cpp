// A change is told once, at the deepest path that has it. So the paths are taken from the leaves up, and each change
// that is told is credited to the paths whose time includes it.
#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>
#include <utility>

#include "profiler/analysis/diff/culprit.hpp"
#include "profiler/analysis/diff/findings.hpp"
#include "profiler/analysis/diff/timings.hpp"
#include "profiler/analysis/ranking.hpp"

namespace ldb::analysis::diff {
namespace {

// What a change must amount to, as a share of its context: its kind of request, or else the whole program.
constexpr double least_share = 0.005;
constexpr double least_share_of_small_steps = 0.03;  // each of which is under `small_step_ns`
constexpr double small_step_ns = 5'000;
constexpr double least_share_of_counts = 0.001;
constexpr double least_share_of_new_paths = 0.03;
constexpr double least_share_of_rare_paths = 0.1;

constexpr double spread_of_exact_counts = 0.02;
constexpr double spread_of_call_counts = 0.04;
constexpr double spread_of_counts_outside = 0.06;

constexpr double greatest_chance_of_new_paths = 0.02;
constexpr double greatest_chance_of_a_lead = 0.1;

double ratio(double top, double bottom) { return bottom > 0 ? top / bottom : 0; }

class work_finder {
 public:
  work_finder(const path_tree& tree, double least_change, comparison& result)
      : tree_{tree},
        least_change_{least_change},
        result_{result},
        judged_{judge_timings(tree, least_change)},
        speed_{judged_.machine_speed.value_or(1)},
        told_of_whole_ns_(tree.size()),
        told_of_own_ns_(tree.size()) {
    if (std::abs(std::log(speed_)) > std::log(greatest_machine_factor)) speed_ = 1;
    turns_ = tree.sides_of([&](std::size_t run) {
      double count = 0;
      for (const path_id id : tree[outside].children)
        count += tree[id].last.kind == step_kind::turn ? tree.count_of(id, run) : 0;
      return count;
    });
  }

  void find() {
    for (const bool of_turns : {false, true})
      for (path_id id = 1; id < tree_.size(); ++id)
        if ((tree_[id].last.kind == step_kind::turn) == of_turns) check_presence(id);
    check_counts();

    std::vector<const timing*> tested;
    for (const bool of_covers : {false, true})
      for (const timing& each : judged_.timings)
        if (covers_root(each.path) == of_covers && is_worth_testing(each)) tested.push_back(&each);
    for (const timing* const each : tested) check_duration(*each, static_cast<double>(tested.size()));
    drop_vaguer_turns();
    join_namesakes();
    summarize(tested);
  }

 private:
  // Its time includes that of the calls at the root.
  bool covers_root(path_id id) const { return tree_[id].last.kind == step_kind::turn || tree_[id].is_lifelong; }

  double told_of(path_id id, bool is_own_time) const {
    if (covers_root(id)) return told_of_whole_ns_[outside];
    return is_own_time ? told_of_own_ns_[id] : told_of_whole_ns_[id];
  }

  bool is_told(path_id id, bool is_own_time, double impact_ns) const {
    return told_of(id, is_own_time) / impact_ns >= 0.5;
  }

  void tell(path_id id, deviation found) {
    found.is_internal = true;
    if (tree_[id].last.kind == step_kind::turn && found.what == metric::count && found.named_by == evidence::measured)
      append_functions(found.path, busiest_chain(tree_, id));
    const bool is_folded = !tree_[id].is_measured;
    if (is_folded) told_of_own_ns_[tree_.measured_above(id)] += found.impact_ns;
    if (is_folded && tree_[id].last.kind == step_kind::zone && tree_[id].parent != outside)
      told_of_whole_ns_[tree_[id].parent] += found.impact_ns;
    for (path_id inner = id; tree_[inner].last.kind == step_kind::call; inner = tree_[inner].parent)
      told_of_whole_ns_[tree_[inner].parent] += found.impact_ns;
    if (tree_[id].last.kind == step_kind::turn) told_turns_.push_back(result_.deviations.size());
    result_.deviations.push_back(std::move(found));
  }

  sides for_each_of(path_id unit, path_id id) const {
    return tree_.sides_of([&](std::size_t run) { return ratio(tree_.whole_ns(id, run), tree_.count_of(unit, run)); });
  }

  // How much of a change in time, for each occurrence of `around`, shows in the time of that too.
  double share_shown_in(path_id around, double change_ns) const {
    const sides whole = for_each_of(around, around);
    return (whole.after - whole.before * speed_) / change_ns;
  }

  std::string unit_name(path_id id) const {
    return id == outside && tree_.has_requests() ? "request" : tree_.name_of(id);
  }

  // A path that is renamed, inlined or newly marked comes or goes too, but leaves the time around it as it was.
  void check_presence(path_id id) {
    const shared_path& path = tree_[id];
    const step_kind kind = path.last.kind;
    const bool is_paced_turn = kind == step_kind::turn && path.last.why <= trace::reason::sleep;
    if (path.is_measured || path.is_copy || path.is_lifelong) return;
    if (kind != step_kind::zone && kind != step_kind::call && !is_paced_turn) return;
    const path_id around = tree_.measured_above(id);
    for (path_id above = path.parent; above != around; above = tree_[above].parent)
      if (tree_[above].last.kind != step_kind::call || !is_on_both_sides(above)) return;

    const sides units = tree_.counts_of(around);
    const sides time = for_each_of(around, id);
    if (units.least() == 0 || is_on_both_sides(id)) return;
    const bool is_new = time.after > time.before;
    const double impact_ns = time.change() * units.after;
    if (kind == step_kind::zone && around == outside) moved_to_zones_ns_ += impact_ns;

    // The chance that so many occurrences of a rare path all fall on one side.
    const double baseline_units = units.before * static_cast<double>(tree_.latest());
    const sides count = tree_.counts_of(id);
    const double chance = std::pow((is_new ? units.after : baseline_units) / (units.after + baseline_units),
                                   is_new ? count.after : count.before * static_cast<double>(tree_.latest()));
    const double least = kind == step_kind::turn ? least_share_of_rare_paths : least_share_of_new_paths;
    if (chance > greatest_chance_of_new_paths || count.most() < 3 ||
        std::abs(impact_ns) < least * tree_.context_ns(id) || share_shown_in(around, time.change()) < 0.7 ||
        (kind == step_kind::call && !is_real_call(id, is_new)) ||
        (kind == step_kind::turn && is_told(id, false, impact_ns)))
      return;

    if (kind == step_kind::zone && around == outside) moved_to_zones_ns_ -= impact_ns;
    const sides each =
        tree_.sides_of([&](std::size_t run) { return ratio(tree_.count_of(id, run), tree_.count_of(around, run)); });
    tell(id, {.path = tree_.names_of(id),
              .what = metric::count,
              .expected = is_new ? 0 : each.before,
              .seen = is_new ? each.after : 0,
              .per = unit_name(around),
              .impact_ns = impact_ns,
              .chance = chance});
  }

  bool is_on_both_sides(path_id id) const { return tree_.counts_of(id).least() > 0; }

  // And not a short one that the hypervisor held up now and then, by amounts that vary widely.
  bool is_real_call(path_id id, bool is_new) const {
    const sides shortest = tree_.sides_of([&](std::size_t run) { return tree_[id].runs[run].short_ns; });
    const sides mean = for_each_of(id, id);
    const double short_ns = is_new ? shortest.after : shortest.before;
    const bool is_usual = tree_.counts_of(id).most() >= tree_.counts_of(tree_.measured_above(id)).least() / 2;
    return short_ns >= 1.5 * tree_.resolution_ns() &&
           (is_usual || (short_ns >= mean.most() / 2 &&
                         mean.most() * tree_.counts_of(id).most() >= least_share_of_rare_paths * tree_.context_ns(id)));
  }

  // Without requests, the rarest path of the same thread stands for the rounds of its loop.
  path_id unit_for(path_id id) const {
    const path_id around = tree_.measured_above(id);
    if (around != outside || tree_.has_requests()) return around;
    const auto both = [&](path_id each) { return tree_.counts_of(each).before + tree_.counts_of(each).after; };
    path_id unit = id;
    for (const path_id other : tree_[outside].children)
      if (tree_[other].is_measured && tree_[other].last.kind == tree_[id].last.kind && both(other) < both(unit) &&
          16 * both(other) > both(id) && tree_[other].runs.back().thread == tree_[id].runs.back().thread)
        unit = other;
    // Where the runs took different times for as many of something else, they did a fixed amount of work.
    const sides length = tree_.sides_of([&](std::size_t run) { return tree_.runs()[run].duration_ns; });
    const auto is_fixed = [&](path_id each) {
      return tree_.counts_of(each).most() < 1.02 * tree_.counts_of(each).least();
    };
    if (unit != id || is_fixed(id) || length.most() < 1.1 * length.least()) return unit;
    for (const path_id other : tree_[outside].children)
      if (tree_[other].is_measured && tree_[other].last.kind != step_kind::turn &&
          tree_.counts_of(other).least() >= window_count && is_fixed(other))
        return other;
    return unit;
  }

  std::optional<shift> count_shift(path_id id, path_id unit) const {
    const shared_path& path = tree_[id];
    const std::size_t runs = tree_.runs().size();
    // What goes by the clock is in one window and not in the next, however regular it is.
    const std::size_t joined = path.parent == outside && tree_.counts_of(id).least() < 2 * window_count ? 3 : 1;
    const series all = series_of(runs, [&](std::size_t run, std::size_t window) {
      fraction sum;
      for (std::size_t each = window; window % joined == 0 && each < window + joined; ++each) {
        sum.top += tree_.count_of(id, run, each);
        sum.bottom += tree_.count_of(unit, run, each);
      }
      return sum;
    });
    if (path.parent == outside && unit == outside) {
      // Work that goes by the clock differs for each request whenever the load does.
      const std::optional<shift> in_time =
          shift_of(series_of(runs,
                             [&](std::size_t run, std::size_t window) {
                               return fraction{tree_.count_of(id, run, window), tree_.runs()[run].window_ns[window]};
                             }),
                   average::plain, {0, 1e-18});
      const std::optional<shift> found = shift_of(all, average::plain, {spread_of_counts_outside});
      return in_time && found && in_time->change / found->change > 0.5 ? found : std::nullopt;
    }
    if (path.last.kind != step_kind::call) return shift_of(all, average::plain, {spread_of_exact_counts});

    // The scanner's gaps hide calls, and leaving out what had a gap favours the short. A change must show either way.
    const sides blind = tree_.sides_of(
        [&](std::size_t run) { return ratio(tree_.runs()[run].blind_ns, tree_.runs()[run].running_ns); });
    const std::optional<shift> rough = shift_of(all, average::plain, {std::hypot(spread_of_call_counts, blind.most())});
    const sides clean = tree_.sides_of([&](std::size_t run) { return tree_[unit].totals[run].clean.count; });
    if (unit != path.parent || clean.least() < fewest_occurrences) return rough;
    const std::optional<shift> found = shift_of(series_of(runs,
                                                          [&](std::size_t run, std::size_t window) {
                                                            return fraction{path.at(run, window).nested.count,
                                                                            tree_[unit].at(run, window).clean.count};
                                                          }),
                                                average::plain, {spread_of_call_counts});
    return rough && found && rough->change / found->change > 0.3 ? found : std::nullopt;
  }

  // The same work in more pieces, or in fewer, as when reads return other amounts.
  bool is_only_divided_anew(path_id id) const {
    const path_id unit = tree_.measured_above(id);
    if (tree_[id].last.kind == step_kind::request || (unit == outside && !tree_.has_requests())) return false;
    const sides time = for_each_of(unit, id);
    const sides each = for_each_of(id, id);
    if (time.least() <= 0 || each.least() <= 0) return false;
    const double total_change = std::log(time.after / time.before);
    const double change = std::log(each.after / each.before);
    // A path that is taken at random has a few more or fewer in any run.
    const double by_chance = std::min(3 * std::sqrt(2 / tree_.counts_of(id).least()), 0.6);
    return std::abs(total_change - change) > by_chance && total_change / change < 0.35;
  }

  void check_counts() {
    std::vector<std::pair<path_id, path_id>> tested;
    for (path_id id = 1; id < tree_.size(); ++id) {
      const shared_path& path = tree_[id];
      const bool is_paced =
          path.last.kind != step_kind::turn || (path.last.why == trace::reason::sleep && tree_.has_requests());
      if (!path.is_measured || path.last.kind == step_kind::request || path.is_lifelong || !is_paced) continue;
      const path_id unit = unit_for(id);
      if (unit != id && tree_.counts_of(unit).least() >= fewest_occurrences &&
          tree_.counts_of(id).most() >= 2 * fewest_occurrences)
        tested.emplace_back(id, unit);
    }
    std::ranges::sort(tested, {}, [&](const auto& each) { return std::pair{covers_root(each.first), each.first}; });
    for (const auto& [id, unit] : tested) {
      const std::optional<shift> moved = count_shift(id, unit);
      if (!moved || std::abs(moved->change) < least_change_ ||
          moved->chance * static_cast<double>(tested.size()) > false_alarms_of_others)
        continue;
      const double change_ns = (moved->seen - moved->expected) * for_each_of(id, id).after;
      const double impact_ns = change_ns * tree_.counts_of(unit).after;
      const bool is_inside = tree_[id].parent != outside;
      const sides time = for_each_of(unit, id);
      if (std::abs(impact_ns) < (is_inside ? least_share_of_counts : least_share_of_new_paths) * tree_.context_ns(id) ||
          (time.after - time.before * speed_) / change_ns < 0.35 ||
          (covers_root(id) && is_told(id, false, impact_ns)) ||
          (is_inside && tree_[id].last.kind == step_kind::call && share_shown_in(unit, change_ns) < 0.3))
        continue;
      tell(id, {.path = tree_.names_of(id),
                .what = metric::count,
                .expected = moved->expected,
                .seen = moved->seen,
                .per = unit_name(unit),
                .impact_ns = impact_ns,
                .chance = moved->chance});
    }
  }

  static bool is_alike(sides count) { return count.most() <= 1.1 * count.least(); }

  // What runs once may well grow with the length of the run, so it is compared only between runs of the same work.
  bool is_worth_testing(const timing& each) const {
    const sides count = tree_.counts_of(each.path);
    const double ns = std::max(each.raw.expected, each.raw.seen) * count.after;
    const bool is_outside = tree_[each.path].request == no_path;
    if (!each.is_rare && !tree_[each.path].is_lifelong) return ns >= least_share * tree_.context_ns(each.path);
    if (ns < least_share_of_rare_paths * tree_.runs().back().running_ns) return false;
    const step& last = tree_[each.path].last;
    const bool is_turn = last.kind == step_kind::turn;
    const bool recurs = count.least() >= 3 && !tree_[each.path].is_lifelong &&
                        (!is_turn || last.why == trace::reason::yield || last.why == trace::reason::sleep);
    return !is_outside || recurs ||
           (is_alike(tree_.counts_of(outside)) && is_alike(count) && (!is_turn || is_alike(turns_)));
  }

  void check_duration(const timing& each, double tested) {
    const path_id id = each.path;
    const double change_ns = each.raw.seen - each.raw.expected * each.machine_speed;
    const double impact_ns = change_ns * tree_.counts_of(id).after;
    const bool is_outside = tree_[id].request == no_path;
    const bool is_small = std::abs(change_ns) < small_step_ns || (is_outside && tree_.has_requests());
    if (!each.is_confirmed ||
        std::abs(impact_ns) < (is_small ? least_share_of_small_steps : least_share) * tree_.context_ns(id) ||
        is_told(id, each.is_own_time, impact_ns) || (is_outside && -moved_to_zones_ns_ / impact_ns >= 0.5) ||
        is_only_divided_anew(id))
      return;

    const auto is_significant = [&](double change, double chance) {
      return std::abs(change) >= least_change_ && chance * tested <= false_alarms_of_durations;
    };
    deviation found{.path = tree_.names_of(id),
                    .expected = each.raw.expected,
                    .seen = each.raw.seen,
                    .per = tree_.name_of(id),
                    .impact_ns = impact_ns,
                    .chance = each.relative.chance,
                    .includes_calls = each.has_measured_calls && !each.is_own_time};
    const auto follow = [&](deviation& followed) {
      return follow_to_culprit(tree_, {id, each.raw.expected, change_ns, each.machine_speed, each.is_own_time},
                               followed);
    };
    const bool is_same_way = each.relative.change * change_ns > 0;
    if (is_same_way && is_significant(each.relative.change, each.relative.chance)) {
      follow(found);
    } else {
      // A change that is too small for the whole may be large for one function in it, with the rest as witnesses.
      const bool has_moved = is_same_way && !each.is_rare && !found.includes_calls &&
                             each.chance_alone < greatest_chance_of_a_lead &&
                             std::abs(each.relative.change) >= least_change_ / 3;
      deviation followed = found;
      const std::optional<shift> inner = has_moved ? follow(followed) : std::nullopt;
      if (!inner || !is_significant(inner->change, inner->chance) ||
          std::abs(inner->change) < 1.5 * std::abs(each.raw.change)) {
        if (!found.includes_calls && !is_small && !(covers_root(id) && tree_.resolution_ns() > 0) &&
            is_significant(each.raw.change - std::log(each.machine_speed), each.raw.chance))
          result_.undecided.push_back(std::move(found));
        return;
      }
      found = std::move(followed);
      found.chance = inner->chance;
    }

    tell(id, std::move(found));
  }

  // One piece of code is in several turns if it blocks at times, and only some of them may lead down to it.
  void drop_vaguer_turns() {
    std::vector<deviation>& all = result_.deviations;
    for (auto index = told_turns_.rbegin(); index != told_turns_.rend(); ++index) {
      const deviation& turn = all[*index];
      const auto deeper = std::ranges::find_if(all, [&](const deviation& each) {
        return each.path.size() > turn.path.size() && each.is_improvement() == turn.is_improvement() &&
               each.named_by != evidence::measured && std::equal(turn.path.begin(), turn.path.end(), each.path.begin());
      });
      if (deeper == all.end() || turn.path.empty()) continue;
      deeper->impact_ns += turn.impact_ns;
      all.erase(all.begin() + static_cast<std::ptrdiff_t>(*index));
    }
  }

  // One function that changed is one deviation, whoever calls it. But if it is as before on some path, the cause lies
  // with the callers.
  void join_namesakes() {
    std::map<std::string, bool> is_steady;
    for (const timing& each : judged_.timings)
      if (!each.is_rare && !each.has_measured_calls &&
          std::abs(each.raw.change - std::log(speed_)) < least_change_ / 3 && each.raw.error < least_change_)
        is_steady[tree_[each.path].last.name] = true;

    std::vector<deviation> all = std::exchange(result_.deviations, {});
    rank_by(all, [](const deviation& each) { return std::abs(each.impact_ns); });
    std::map<std::tuple<std::string, metric, bool>, std::size_t> first;
    for (deviation& each : all) {
      if (!each.path.empty() && (each.what != metric::duration || !is_steady.contains(each.path.back()))) {
        const auto [found, is_new] =
            first.try_emplace({each.path.back(), each.what, each.is_improvement()}, result_.deviations.size());
        if (!is_new) {
          deviation& larger = result_.deviations[found->second];
          larger.impact_ns += each.impact_ns;
          if (each.path != larger.path) larger.other_paths.push_back(std::move(each.path));
          continue;
        }
      }
      result_.deviations.push_back(std::move(each));
    }
  }

  void summarize(const std::vector<const timing*>& tested) {
    std::vector<std::pair<double, double>> errors;  // with their weights
    double all_ns = 0;
    result_.compared_paths = tested.size();
    result_.is_inconclusive = tested.empty() || (tree_.latest() < 3 && std::ranges::all_of(tested, &timing::is_rare));
    for (const timing* const each : tested) {
      errors.emplace_back(each->relative.error, each->raw.seen * tree_.counts_of(each->path).after);
      all_ns += errors.back().second;
    }
    std::ranges::sort(errors);
    const double score = score_for(false_alarms_of_durations / std::max(static_cast<double>(tested.size()), 1.0));
    for (double below_ns = 0; const auto& [error, ns] : errors) {
      result_.detectable = std::expm1(std::min(std::max(score * error, least_change_), 10.0));
      if ((below_ns += ns) >= all_ns / 2) break;
    }

    const double speed = judged_.machine_speed.value_or(1);
    if (speed != speed_) {
      result_.warnings.emplace_back(
          "most paths changed by over a factor of two; check that the machine and the compiler's flags are the same");
    } else if (std::abs(std::log(speed)) >= 0.7 * least_change_) {
      result_.observations.push_back({.what = metric::speed,
                                      .expected = 1,
                                      .seen = speed,
                                      .impact_ns = tree_.runs().back().running_ns * (1 - 1 / speed)});
    }
  }

  const path_tree& tree_;
  const double least_change_;
  comparison& result_;
  const timing_set judged_;
  double speed_;
  sides turns_;
  std::vector<std::size_t> told_turns_;  // among the deviations
  std::vector<double> told_of_whole_ns_;
  std::vector<double> told_of_own_ns_;
  double moved_to_zones_ns_ = 0;  // from turns, to zones at the root that only one side has
};

}  // namespace

void find_changes_in_work(const path_tree& tree, double least_change, comparison& result) {
  work_finder{tree, least_change, result}.find();
}

}  // namespace ldb::analysis::diff
