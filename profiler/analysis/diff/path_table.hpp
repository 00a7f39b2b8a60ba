// The tree of one run's paths while it is being filled, and the names of its steps.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <random>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "profiler/analysis/call_site.hpp"
#include "profiler/analysis/diff/run_summary.hpp"
#include "profiler/analysis/id_map.hpp"

namespace ldb::analysis::diff {

using step_id = std::uint32_t;
inline constexpr step_id no_step = ~step_id{0};

struct occurrence {
  path_id path = no_path;
  std::size_t window = 0;
  double ns = 0;
  double doubtful_ns = 0;
  trace::thread_id thread = trace::no_thread;
  bool is_counted = true;  // or else it is more time for one that is counted elsewhere
  bool is_clean = false;
  bool is_nested = false;
  double waits = 0;
  bool is_fine = false;
};

// One end of a turn.
struct blocking_point {
  trace::chain_id site = trace::no_chain;
  trace::reason why = trace::reason::none;
};

class path_table {
 public:
  // Both must outlive this.
  path_table(const trace::definitions& defined, symbolizer& symbols);

  step_id scope_step(step_kind kind, trace::name_id name);
  step_id call_step(trace::chain_id site);  // no_step for a function that is not the user's
  step_id wait_step(blocking_point at, trace::name_id lock);
  step_id turn_step(blocking_point from, blocking_point to, bool has_request);
  step_id sample_step(const trace::chain& frames);

  // no_path beyond the limits.
  path_id child(path_id parent, step_id next);
  // `path` or the ancestor of it whose last step this is, or no_path.
  path_id find_above(path_id path, step_id wanted) const;

  void count(const occurrence& seen);

  void note_caller(path_id path, trace::chain_id site);
  path_figures& operator[](path_id path) { return paths_[path].figures; }

  void finish(run_summary& run);

 private:
  struct entry {
    path_figures figures;
    step_id last = no_step;
    std::size_t depth = 0;
    std::uint64_t seen = 0;
    std::vector<float> lengths{};  // a fair sample
  };

  step_id intern(step named);
  std::string function_at(trace::frame frame);
  std::vector<std::string> functions_of(const trace::chain& frames);

  const trace::definitions& defined_;
  symbolizer& symbols_;
  site_resolver sites_;
  std::set<trace::module_id> unnamed_;

  std::map<step, step_id> step_ids_;
  std::vector<const step*> steps_;
  id_map<step_id> scope_steps_;
  id_map<step_id> call_steps_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, step_id> wait_steps_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, step_id> turn_steps_;

  std::vector<entry> paths_{1};
  id_map<path_id> children_;
  std::minstd_rand random_;
  bool is_full_ = false;
};

}  // namespace ldb::analysis::diff
