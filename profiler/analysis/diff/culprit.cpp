#include "profiler/analysis/diff/culprit.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

namespace ldb::analysis::diff {
namespace {

constexpr double least_explained_share = 0.55;
constexpr double greatest_rival_share = 0.5;  // of the best candidate's change
constexpr double small_share = 0.15;
constexpr double greatest_chance = 0.02;
constexpr double least_change = 0.1;
constexpr double spread_of_samples = 0.02;
constexpr double least_spread_of_occurrences = 0.1;
constexpr double finely_resolved_ns = 25'000;

// Samples fall at the same places in every turn, so a function may have one more or fewer in all of them.
constexpr double bias_in_samples = 0.35;

// A few percent in a tick or in the machine's speed moves how often a call near the resolution is logged by far more.
constexpr double spread_of_censored_calls = 0.12;

// Paths whose figures add up to those of one function.
struct candidate {
  std::vector<path_id> members{};
  double change_ns = 0;
  sides ns{};  // for each occurrence of the changed path
  shift moved{};
  bool is_clear = false;
};

class follower {
 public:
  // `is_fine`: by the occurrences that a spinning scanner saw, and no others.
  follower(const path_tree& tree, const unexplained_change& change, bool is_fine)
      : tree_{tree}, change_{change}, is_fine_{is_fine} {}

  std::optional<shift> by_calls(deviation& found) const {
    path_id reached = change_.path;
    std::optional<shift> moved;
    for (;;) {
      std::vector<candidate> candidates;
      for (const path_id child : tree_[reached].children) {
        if (tree_[child].last.kind != step_kind::call || (change_.is_own_time && tree_[child].is_measured)) continue;
        candidates.push_back(
            weigh({child}, is_always_logged(child) ? spread_of_samples : spread_of_censored_calls, false));
      }
      const candidate* const best = best_of(candidates, 0);
      if (best == nullptr || !can_be_trusted(best->members[0])) break;
      reached = best->members[0];
      moved = best->moved;
      // What is logged of a call near the resolution changes by more than the call does.
      if (!is_fine_ && !is_always_logged(reached))
        moved->change = std::log1p(std::abs(change_.ns) / std::max(best->ns.least(), 0.75 * tree_.resolution_ns()));
      if (is_count(reached, *best, found)) break;
    }
    if (!moved) return std::nullopt;
    found.path = tree_.names_of(reached);
    found.named_by = evidence::calls;
    return moved;
  }

  std::optional<shift> by_samples(deviation& found) const {
    const path_id scope = change_.path;
    std::vector<path_id> members;
    for (const path_id child : tree_[scope].children)
      if (tree_[child].last.kind == step_kind::sample) members.push_back(child);

    const double bias_ns = bias_of(members);
    const std::size_t all = members.size();
    std::size_t first_fork = max_depth;
    std::vector<std::string> chain;
    candidate reached;
    for (std::size_t depth = 0;; ++depth) {
      std::map<std::string, std::vector<path_id>> by_function;
      for (const path_id each : members)
        if (depth < tree_[each].last.chain.size()) by_function[tree_[each].last.chain[depth]].push_back(each);
      std::vector<candidate> candidates;
      candidates.reserve(by_function.size());
      for (auto& [name, same] : by_function) candidates.push_back(weigh(std::move(same), spread_of_samples, true));
      const candidate* const best = best_of(candidates, bias_ns);
      if (best == nullptr) break;
      reached = *best;
      members = reached.members;
      chain.push_back(tree_[members[0]].last.chain[depth]);
      if (members.size() < all) first_fork = std::min(first_fork, depth);
    }
    // What all of a zone's samples share may as well be around the zone as inside it.
    if (tree_[scope].last.kind == step_kind::zone)
      chain.erase(chain.begin(), chain.begin() + static_cast<std::ptrdiff_t>(std::min(first_fork, chain.size())));
    if (chain.empty() || is_measured_call(chain.back())) return std::nullopt;

    const evidence named_by = evidence_of(reached);
    if (named_by == evidence::measured) return std::nullopt;
    append_functions(found.path, chain);
    found.named_by = named_by;
    if (reached.change_ns < 4 * bias_ns) reached.moved.chance = 1;
    return reached.moved;
  }

 private:
  const amount& total_of(path_id path, std::size_t run) const {
    return is_fine_ ? tree_[path].totals[run].fine : tree_[path].totals[run].all;
  }

  // Of a call, for each occurrence of the changed path.
  sides counts_of(path_id call) const {
    const sides calls = tree_.sides_of([&](std::size_t run) { return total_of(call, run).count; });
    const sides around = tree_.sides_of([&](std::size_t run) { return total_of(change_.path, run).count; });
    return {calls.before / around.before, calls.after / around.after};
  }

  double per_occurrence(double sum, std::size_t run) const {
    return sum / std::max(tree_.count_of(change_.path, run), 1.0);
  }

  // The first sample of a turn is left out: it stands for a millisecond in which anything may have run.
  candidate weigh(std::vector<path_id> members, double spread, bool are_samples) const {
    const bool is_rare = tree_.counts_of(change_.path).least() < fewest_occurrences;
    const series times = series_of(tree_.runs().size(), [&](std::size_t run, std::size_t window) {
      fraction sum{
          0, is_rare ? tree_.count_of(change_.path, run) / window_count : tree_.count_of(change_.path, run, window)};
      for (const path_id each : members)
        sum.top += tree_[each].at(run, window).all.ns - (are_samples ? tree_[each].at(run, window).nested.ns : 0);
      // The scanner spins for a stretch, which may lie in one window.
      if (is_fine_) sum = {total_of(members[0], run).ns, total_of(change_.path, run).count};
      if (run == tree_.latest()) sum.top /= change_.machine_speed;
      return sum;
    });
    if (is_fine_) {
      const sides count = tree_.sides_of([&](std::size_t run) { return total_of(change_.path, run).count; });
      spread = std::hypot(spread, std::max(tree_[change_.path].runs.back().spread, least_spread_of_occurrences) /
                                      std::sqrt(count.least()));
    }
    candidate weighed{std::move(members)};
    const std::optional<shift> moved = shift_of(times, average::plain, {spread, 0.05 * std::abs(change_.ns)});
    if (!moved) return weighed;
    weighed.moved = *moved;
    weighed.ns = {moved->expected, moved->seen};
    weighed.change_ns = change_.ns > 0 ? weighed.ns.change() : -weighed.ns.change();
    // The windows of a path that ran once are its phases, and their differences are no noise.
    weighed.is_clear = (is_rare || moved->chance < greatest_chance) && std::abs(moved->change) >= least_change;
    return weighed;
  }

  // For each occurrence of the changed path.
  double bias_of(const std::vector<path_id>& samples) const {
    cell sum;
    for (const path_id each : samples) sum += tree_[each].totals.back();
    const double later = sum.all.count - sum.nested.count;
    return later > 0 ? bias_in_samples * (sum.all.ns - sum.nested.ns) / later *
                           std::max(per_occurrence(sum.nested.count, tree_.latest()), 1.0)
                     : 0;
  }

  const candidate* best_of(std::vector<candidate>& candidates, double bias_ns) const {
    std::ranges::sort(candidates, std::greater{}, &candidate::change_ns);
    if (candidates.empty()) return nullptr;
    const candidate& best = candidates[0];
    const bool has_rival = candidates.size() > 1 && candidates[1].change_ns > greatest_rival_share * best.change_ns;
    if (has_rival || best.change_ns < least_explained_share * std::abs(change_.ns)) return nullptr;

    sides rest;
    for (const candidate& other : std::span{candidates}.subspan(1)) {
      rest.before += other.ns.before;
      rest.after += other.ns.after;
    }
    // One that is all there is needs no more proof.
    if (rest.most() < small_share * best.ns.least() && best.ns.before >= change_.before_ns / 3) return &best;
    // The largest function has most of a change that all have alike.
    const double rest_change_ns = (change_.ns > 0 ? rest.change() : -rest.change()) + bias_ns;
    const bool is_alike = rest.least() >= small_share * best.ns.least() &&
                          rest_change_ns * best.ns.before > greatest_rival_share * best.change_ns * rest.before;
    return best.is_clear && !is_alike ? &best : nullptr;
  }

  bool is_always_logged(path_id call) const {
    if (is_fine_) {
      const sides ns = tree_.sides_of([&](std::size_t run) { return total_of(call, run).ns; });
      const sides count = tree_.sides_of([&](std::size_t run) { return total_of(call, run).count; });
      return ns.before >= finely_resolved_ns * count.before && ns.after >= finely_resolved_ns * count.after;
    }
    for (std::size_t run = 0; run <= tree_.latest(); ++run)
      if (!tree_.is_always_logged(call, run)) return false;
    return true;
  }

  bool can_be_trusted(path_id call) const {
    return is_fine_ || is_always_logged(call) || were_seen_alike() || outgrew_resolution(call);
  }

  bool were_seen_alike() const {
    const sides resolution = tree_.sides_of([&](std::size_t run) { return tree_.runs()[run].resolution_ns; });
    const sides blind = tree_.sides_of(
        [&](std::size_t run) { return tree_.runs()[run].blind_ns / std::max(tree_.runs()[run].running_ns, 1.0); });
    return resolution.most() < 1.3 * resolution.least() && std::abs(blind.change()) < 0.15;
  }

  // On the slower side it is so long that the other would have logged it too.
  bool outgrew_resolution(path_id call) const {
    const sides shortest = tree_.sides_of([&](std::size_t run) { return tree_[call].runs[run].short_ns; });
    return (change_.ns > 0 ? shortest.after : shortest.before) >= 1.5 * tree_.resolution_ns();
  }

  bool is_count(path_id call, const candidate& weighed, deviation& found) const {
    const sides count = counts_of(call);
    if (!is_always_logged(call) || weighed.ns.least() <= 0 ||
        std::log(count.after / count.before) / std::log(weighed.ns.after / weighed.ns.before) < 0.75)
      return false;
    found.what = metric::count;
    found.expected = count.before;
    found.seen = count.after;
    return true;
  }

  bool is_measured_call(const std::string& name) const {
    return change_.is_own_time && std::ranges::any_of(tree_[change_.path].children, [&](path_id child) {
             return tree_[child].is_measured && tree_[child].last.name == name;
           });
  }

  // Whatever grows before a turn's first sample pushes the function that has that sample further into view. That
  // function is the likely culprit only if it is long itself, and the certain one if it grew by more than can hide.
  evidence evidence_of(const candidate& reached) const {
    const sides unseen = tree_.sides_of([&](std::size_t run) {
      double sum = 0;
      for (const path_id each : reached.members) sum += tree_[each].totals[run].nested.ns;
      return per_occurrence(sum, run);
    });
    if (reached.change_ns > 2 * unseen.most()) return evidence::samples;
    return reached.ns.least() >= unseen.most() / 2 ? evidence::first_samples : evidence::measured;
  }

  const path_tree& tree_;
  const unexplained_change& change_;
  const bool is_fine_;
};

}  // namespace

std::optional<shift> follow_to_culprit(const path_tree& tree, const unexplained_change& change, deviation& found) {
  // On a busy machine the scanner spins only at times. Those are too few to find a change in, but enough to place it.
  const sides fine = tree.sides_of([&](std::size_t run) { return tree[change.path].totals[run].fine.count; });
  if (tree.resolution_ns() > finely_resolved_ns && fine.after >= fewest_occurrences / 2 &&
      fine.before * static_cast<double>(tree.latest()) >= fewest_occurrences / 2)
    if (const std::optional<shift> moved = follower{tree, change, true}.by_calls(found)) return moved;
  const follower follow{tree, change, false};
  const std::optional<shift> moved = follow.by_calls(found);
  return moved ? moved : follow.by_samples(found);
}

std::vector<std::string> busiest_chain(const path_tree& tree, path_id path) {
  const auto all_ns = [&](path_id id) {
    return tree.sides_of([&](std::size_t run) { return tree[id].totals[run].all.ns; }).most();
  };
  std::map<std::vector<std::string>, double> by_start;
  for (const path_id each : tree[path].children) {
    const std::vector<std::string>& chain = tree[each].last.chain;
    for (auto end = chain.begin(); tree[each].last.kind == step_kind::sample && end != chain.end();)
      by_start[{chain.begin(), ++end}] += all_ns(each);
  }
  std::vector<std::string> longest;
  for (const auto& [chain, ns] : by_start)
    if (ns >= (1 - 2 * small_share) * all_ns(path) && chain.size() > longest.size()) longest = chain;
  return longest;
}

std::vector<std::string> sampled_chain(const path_tree& tree, path_id wait) {
  double all = 0;
  for (const path_id each : tree[wait].children) all += std::abs(tree.counts_of(each).change());
  for (const path_id each : tree[wait].children)
    if (std::abs(tree.counts_of(each).change()) > least_explained_share * all) return tree[each].last.chain;
  return {};
}

}  // namespace ldb::analysis::diff
