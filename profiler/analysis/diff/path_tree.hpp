// The paths of all the runs in one tree, matched by their names.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "profiler/analysis/diff/estimate.hpp"

namespace ldb::analysis::diff {

// Fewer occurrences than this say little of how they vary.
inline constexpr double fewest_occurrences = 8;

struct shared_path {
  path_id parent = no_path;
  step last{};
  std::vector<std::string> lead{};  // names between its parent and it, which take no part in matching
  std::vector<path_id> children{};
  std::vector<path_figures> runs{};
  std::vector<cell> totals{};  // of each run

  path_id request = no_path;  // that it is in, or is
  bool is_copy = false;       // it lies below a turn
  bool is_lifelong = false;
  bool is_measured = false;  // a scope, turn or call that both sides have, and whose every occurrence was seen

  bool is_scope() const noexcept { return last.kind == step_kind::request || last.kind == step_kind::zone; }
  const cell& at(std::size_t run, std::size_t window) const noexcept;
};

// A figure that is summed over a run: its mean in the baselines, and its value in the new run.
struct sides {
  double before = 0;
  double after = 0;

  double change() const noexcept { return after - before; }
  double least() const noexcept { return before < after ? before : after; }
  double most() const noexcept { return before < after ? after : before; }
};

class path_tree {
 public:
  explicit path_tree(std::vector<run_summary> summaries);

  const shared_path& operator[](path_id path) const { return paths_[path]; }
  path_id size() const noexcept { return static_cast<path_id>(paths_.size()); }  // parents come first
  const std::vector<run_summary>& runs() const noexcept { return runs_; }        // without their paths
  std::size_t latest() const noexcept { return runs_.size() - 1; }

  bool has_names() const noexcept { return has_names_; }  // or else functions are left out
  bool has_requests() const noexcept { return has_requests_; }
  double resolution_ns() const noexcept { return resolution_ns_; }  // the coarsest; zero if calls are left out

  // `figure` is given a run.
  template <typename Figure>
  sides sides_of(Figure figure) const {
    sides found{0, figure(latest())};
    for (std::size_t run = 0; run < latest(); ++run) found.before += figure(run) / static_cast<double>(latest());
    return found;
  }
  sides counts_of(path_id path) const;

  // The root occurs once for each request; without requests, as often as the most frequent path below it.
  double count_of(path_id path, std::size_t run) const;
  double count_of(path_id path, std::size_t run, std::size_t window) const;

  // With the zones inside it. For the root, all that is outside requests.
  double whole_ns(path_id path, std::size_t run) const { return whole_ns_[path][run]; }
  double whole_ns(path_id path, std::size_t run, std::size_t window) const;

  // What a change in it is weighed against: the new run's time in its kind of request, or else in everything.
  double context_ns(path_id path) const;

  path_id measured_above(path_id path) const;
  bool is_always_logged(path_id call, std::size_t run) const;
  std::vector<std::string> names_of(path_id path) const;
  std::string name_of(path_id path) const;

 private:
  void add_run(std::size_t run, std::vector<path_figures> figures, const std::vector<step>& lifelong);
  bool is_measurable(path_id path) const;

  std::vector<run_summary> runs_;
  std::vector<shared_path> paths_;
  std::map<std::pair<path_id, step>, path_id> index_;
  std::vector<std::vector<double>> whole_ns_;
  std::vector<std::vector<double>> work_;  // the root's count in each run and window
  bool has_names_ = true;
  bool has_requests_ = false;
  double resolution_ns_ = 0;
};

// Adds functions that were seen on the stack within the path. One that has the name of its last zone is that zone.
void append_functions(std::vector<std::string>& path, const std::vector<std::string>& chain);

}  // namespace ldb::analysis::diff
