// Waits, the load and the machine. A busy machine moves all three between unchanged runs, and a change in work moves
// them too. So each is a deviation only where neither can account for it, and otherwise an observation.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "profiler/analysis/diff/culprit.hpp"
#include "profiler/analysis/diff/findings.hpp"
#include "profiler/analysis/diff/timings.hpp"

namespace ldb::analysis::diff {
namespace {

using trace::reason;

// The assumed spreads between runs, as standard deviations of a logarithm.
constexpr double spread_of_sleeps = 0.02;
constexpr double spread_of_peers = 0.05;
constexpr double spread_of_contention = 0.3;
constexpr double spread_of_the_load = 0.06;

// What is as short as a wake-up depends on where the kernel put both sides. The effect is half as large at this length.
constexpr double spread_of_wake_ups = 0.5;
constexpr double wake_up_ns = 100'000;

constexpr double least_share_of_waits = 0.05;  // of the running and waiting around it
constexpr double least_observed_factor = 1.25;
constexpr double least_observed_share = 0.1;  // of the running time
constexpr double least_observed_factor_of_delays = 2;
constexpr double least_share_of_requests = 0.05;

double quotient(double top, double bottom) { return bottom > 0 ? top / bottom : 0; }

bool is_contention(reason why) {
  return why == reason::lock || why == reason::shared_lock || why == reason::semaphore || why == reason::once ||
         why == reason::held_back;
}

// The thread waits there every time, and not only when something is not ready.
bool is_deliberate(reason why) {
  return why == reason::sleep || why == reason::blocking_call || why == reason::io_connect;
}

class outer_finder {
 public:
  outer_finder(const path_tree& tree, double least_change, comparison& result)
      : tree_{tree}, least_change_{least_change}, result_{result}, load_change_{load_change(tree)} {
    for (const deviation& each : result.deviations) work_change_ns_ += each.impact_ns;
    for (const deviation& each : result.observations) speed_change_ = std::log(each.seen);
    // Peers are likely to have waited for a CPU when the workers did.
    const sides stretch = stretch_of(tree);
    disturbance_ = std::hypot(0.7 * stretch.change(), 0.15 * stretch.most(), 0.7 * speed_change_);
  }

  void find() {
    std::optional<finding> load = check_load();
    const bool has_more_load = load && load->found.seen > load->found.expected;

    check_waits(load && load->is_clear ? load_change_ : 0);

    // Clients that wait for their answers send faster when those come sooner, and more slowly when they come later.
    if (load) {
      const bool follows = std::ranges::any_of(result_.deviations, [&](const deviation& each) {
        return each.is_improvement() == has_more_load || !tree_.has_requests();
      });
      load->is_clear &= !follows;
      add(std::move(*load));
    }
    check_mix();
    check_delays();
  }

 private:
  struct finding {
    deviation found;
    bool is_clear = false;
  };

  void add(finding one) { (one.is_clear ? result_.deviations : result_.observations).push_back(std::move(one.found)); }

  static double spread_at(double ns) { return spread_of_wake_ups / (1 + ns / wake_up_ns); }

  double seconds_of(std::size_t run) const {
    const std::vector<double>& lengths = tree_.runs()[run].window_ns;
    return std::reduce(lengths.begin(), lengths.end()) / 1e9;
  }

  // A program that is kept busy gets through less when each piece takes longer, even if no one path can be blamed.
  bool is_set_by_the_work() const {
    const sides busy = tree_.sides_of([&](std::size_t run) {
      const double background_ns = tree_.has_requests() ? tree_.whole_ns(outside, run) : 0;
      return quotient(tree_.runs()[run].running_ns - background_ns, seconds_of(run) * 1e9);
    });
    return busy.least() > 0.3 && std::log(busy.after / busy.before) / load_change_ < 0.5;
  }

  std::optional<finding> check_load() const {
    if (tree_.counts_of(outside).least() < window_count) return std::nullopt;
    const series gaps = series_of(tree_.runs().size(), [&](std::size_t run, std::size_t window) {
      return fraction{tree_.runs()[run].window_ns[window], tree_.count_of(outside, run, window)};
    });
    const std::optional<shift> rough = shift_of(gaps, average::trimmed);
    if (!rough) return std::nullopt;
    const double spread =
        std::hypot(spread_of_the_load, spread_at(std::max(rough->expected, rough->seen)), disturbance_);
    const shift moved = *shift_of(gaps, average::trimmed, {spread});
    const double least = std::max(least_change_, std::log(least_observed_factor));
    // Bursts and pauses show in only one of the two.
    if (std::abs(load_change_) < least || -moved.change / load_change_ < 0.3) return std::nullopt;

    const sides rate =
        tree_.sides_of([&](std::size_t run) { return quotient(tree_.count_of(outside, run), seconds_of(run)); });
    return finding{{.what = metric::load,
                    .expected = rate.before,
                    .seen = rate.after,
                    .impact_ns = tree_.runs().back().running_ns * (1 - rate.before / rate.after),
                    .chance = moved.chance},
                   moved.chance < 2 * false_alarms_of_others && !is_set_by_the_work()};
  }

  // A kind of request that takes another share of them all, or that only one side has.
  void check_mix() {
    std::vector<path_id> kinds;
    for (const path_id id : tree_[outside].children)
      if (tree_[id].last.kind == step_kind::request) kinds.push_back(id);
    std::vector<deviation> changed;
    for (const path_id id : kinds) {
      const std::optional<shift> moved =
          shift_of(series_of(tree_.runs().size(),
                             [&](std::size_t run, std::size_t window) {
                               return fraction{tree_.count_of(id, run, window), tree_.count_of(outside, run, window)};
                             }),
                   average::plain, {std::hypot(spread_of_the_load, disturbance_), least_share_of_requests / 5});
      const sides rate =
          tree_.sides_of([&](std::size_t run) { return quotient(tree_.count_of(id, run), seconds_of(run)); });
      if (!moved || tree_.counts_of(outside).least() < window_count ||
          std::abs(moved->seen - moved->expected) < least_share_of_requests ||
          std::abs(moved->change) < least_change_ ||
          moved->chance * static_cast<double>(kinds.size()) > false_alarms_of_others ||
          rate.change() * moved->change <= 0)
        continue;
      const sides each_ns =
          tree_.sides_of([&](std::size_t run) { return quotient(tree_.whole_ns(id, run), tree_.count_of(id, run)); });
      changed.push_back({.path = tree_.names_of(id),
                         .what = metric::load,
                         .expected = rate.before,
                         .seen = rate.after,
                         .impact_ns = rate.change() * seconds_of(tree_.latest()) * each_ns.most(),
                         .chance = moved->chance});
    }
    // Where each kind has clients of its own, a slower one is sent less often.
    const bool follows =
        std::ranges::any_of(result_.deviations, [](const deviation& each) { return each.what != metric::load; });
    for (deviation& each : changed) add({std::move(each), !follows});
  }

  double waits_in(path_id scope, std::size_t run) const {
    double sum = 0;
    for (const path_id child : tree_[scope].children) {
      if (tree_[child].last.kind == step_kind::wait) sum += tree_[child].totals[run].all.ns;
      if (tree_[child].last.kind == step_kind::zone) sum += waits_in(child, run);
    }
    return sum;
  }

  // Where there are requests, a thread that waits outside them is idle.
  void check_waits(double clear_load_change) {
    std::vector<std::pair<path_id, path_id>> tested;  // with what each is counted by
    for (path_id id = 1; id < tree_.size(); ++id) {
      if (tree_[id].last.kind != step_kind::wait || (tree_.has_requests() && tree_[id].request == no_path)) continue;
      const path_id around = tree_.measured_above(id);
      const path_id unit = around != outside ? around : id;
      if (tree_.counts_of(unit).least() >= fewest_occurrences && tree_.counts_of(id).most() >= fewest_occurrences)
        tested.emplace_back(id, unit);
    }
    std::map<path_id, sides> scope_waits;
    for (const auto& [id, unit] : tested) {
      const path_id context = tree_[id].request != no_path ? tree_[id].request : unit;
      for (const path_id scope : {unit, context})
        if (!scope_waits.contains(scope))
          scope_waits[scope] = tree_.sides_of([&](std::size_t run) {
            return quotient(scope == id ? tree_[id].totals[run].all.ns : waits_in(scope, run),
                            tree_.count_of(scope, run));
          });
      const double context_ns = tree_.context_ns(id) + scope_waits[context].most() * tree_.counts_of(context).after;
      if (std::optional<finding> one =
              check_wait(id, unit, scope_waits[unit], context_ns, static_cast<double>(tested.size()))) {
        one->is_clear &= one->found.is_internal || !is_side_effect(id, one->found, clear_load_change);
        add(std::move(*one));
      }
    }
  }

  std::optional<finding> check_wait(path_id id, path_id unit, sides all_waits, double context_ns, double tested) const {
    const reason why = tree_[id].last.why;
    const double units = tree_.counts_of(unit).after;
    const series times = series_of(tree_.runs().size(), [&](std::size_t run, std::size_t window) {
      return fraction{tree_[id].at(run, window).all.ns, tree_.count_of(unit, run, window)};
    });
    const sides each_ns = tree_.sides_of(
        [&](std::size_t run) { return quotient(tree_[id].totals[run].all.ns, tree_.count_of(id, run)); });
    const double spread = why == reason::sleep ? spread_of_sleeps
                                               : std::hypot(is_contention(why) ? spread_of_contention : spread_of_peers,
                                                            spread_at(each_ns.most()), disturbance_);
    const double grain_ns = std::max(0.01 * context_ns / units, why == reason::sleep ? 1 : wake_up_ns / 10);
    const std::optional<shift> moved = shift_of(times, average::trimmed, {spread, grain_ns});
    if (!moved || std::abs(moved->change) < least_change_) return std::nullopt;

    // A wait that only moved, as when its function has a new name, leaves the sum of them as it was.
    const double change_ns = moved->seen - moved->expected;
    if (std::abs(change_ns) * units < least_share_of_waits * context_ns || all_waits.change() / change_ns < 0.4)
      return std::nullopt;
    const bool is_clear = moved->chance * tested < false_alarms_of_others;
    if (!is_clear && std::abs(moved->change) < std::log(least_observed_factor)) return std::nullopt;

    deviation found{.path = tree_.names_of(id),
                    .what = metric::wait,
                    .is_internal = is_clear && why == reason::sleep && unit != id,
                    .expected = moved->expected,
                    .seen = moved->seen,
                    .per = unit != id ? tree_.name_of(unit) : "",
                    .impact_ns = change_ns * units,
                    .chance = moved->chance,
                    .why = why,
                    .lock = tree_[id].last.name,
                    .is_wait = true};
    if (why == reason::none) append_functions(found.path, sampled_chain(tree_, id));

    // More round trips of the same length are the program's doing.
    const sides count =
        tree_.sides_of([&](std::size_t run) { return quotient(tree_.count_of(id, run), tree_.count_of(unit, run)); });
    const bool is_regular = is_deliberate(why) || (count.least() >= 0.9 && !is_contention(why) && why != reason::none);
    const bool by_count = count.least() == 0 || std::log(count.after / count.before) / moved->change >= 0.75;
    if (is_clear && unit != id && is_regular && by_count) {
      if (is_counted_already(id)) return std::nullopt;
      found.what = metric::count;
      found.is_internal = true;
      found.expected = count.before;
      found.seen = count.after;
    }
    return finding{std::move(found), is_clear};
  }

  bool is_counted_already(path_id wait) const {
    const std::vector<std::string> names = tree_.names_of(wait);
    return std::ranges::any_of(result_.deviations, [&](const deviation& each) {
      return each.what == metric::count && !each.is_wait && !each.path.empty() &&
             std::ranges::count(names, each.path.back()) > 0;
    });
  }

  // A thread waits for the program's other threads, and its input for a busy worker to look. Outside requests it waits
  // for work, and the less the more there is.
  bool is_side_effect(path_id wait, const deviation& found, double clear_load_change) const {
    const reason why = tree_[wait].last.why;
    const bool is_for_threads = why > reason::sleep && why < reason::blocking_call;
    if (tree_[wait].request == no_path) return is_for_threads || work_change_ns_ != 0 || clear_load_change > 0;
    if (clear_load_change * found.impact_ns > 0 && (is_for_threads || busy_share() > 0.5)) return true;
    if (work_change_ns_ == 0) return false;
    return is_for_threads || busy_share() > 0.5 || std::abs(found.impact_ns) < 2 * std::abs(work_change_ns_);
  }

  double busy_share() const {
    return tree_
        .sides_of([&](std::size_t run) {
          const run_summary& each = tree_.runs()[run];
          return quotient(each.running_ns + each.descheduled_ns, seconds_of(run) * 1e9 * each.workers);
        })
        .most();
  }

  void check_delays() {
    if (tree_.counts_of(outside).least() == 0) return;
    const sides running = tree_.sides_of(
        [&](std::size_t run) { return quotient(tree_.runs()[run].running_ns, tree_.count_of(outside, run)); });
    for (const auto& [what, part] : {std::pair{metric::descheduled, &run_summary::descheduled_ns},
                                     std::pair{metric::queueing, &run_summary::queued_ns}}) {
      const sides ns = tree_.sides_of([&, figure = part](std::size_t run) {
        return quotient(tree_.runs()[run].*figure, tree_.count_of(outside, run));
      });
      if (std::abs(ns.change()) <= least_observed_share * running.most() ||
          ns.most() < least_observed_factor_of_delays * ns.least())
        continue;
      result_.observations.push_back({.what = what,
                                      .expected = ns.before,
                                      .seen = ns.after,
                                      .per = tree_.has_requests() ? "request" : "",
                                      .impact_ns = ns.change() * tree_.counts_of(outside).after});
    }
  }

  const path_tree& tree_;
  const double least_change_;
  comparison& result_;
  const double load_change_;
  double work_change_ns_ = 0;
  double speed_change_ = 0;
  double disturbance_ = 0;
};

}  // namespace

void find_changes_around(const path_tree& tree, double least_change, comparison& result) {
  outer_finder{tree, least_change, result}.find();
}

}  // namespace ldb::analysis::diff
