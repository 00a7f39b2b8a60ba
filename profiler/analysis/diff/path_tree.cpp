#include "profiler/analysis/diff/path_tree.hpp"

#include <algorithm>
#include <numeric>

namespace ldb::analysis::diff {
namespace {

void merge(path_figures& into, path_figures more) {
  if (more.windows.empty()) return;
  if (into.windows.empty()) {
    into = std::move(more);
    return;
  }
  for (std::size_t window = 0; window < window_count; ++window) into.windows[window] += more.windows[window];
  into.short_ns = std::min(into.short_ns, more.short_ns);
  into.spread = std::max(into.spread, more.spread);
  into.waits += more.waits;
  into.doubtful_ns += more.doubtful_ns;
  into.is_wall_time |= more.is_wall_time;
}

}  // namespace

const cell& shared_path::at(std::size_t run, std::size_t window) const noexcept {
  static constexpr cell nothing;
  return runs[run].windows.empty() ? nothing : runs[run].windows[window];
}

void append_functions(std::vector<std::string>& path, const std::vector<std::string>& chain) {
  auto first = chain.begin();
  if (!path.empty()) {
    const std::string scoped = "::" + path.back();
    const auto same = std::ranges::find_if(
        chain, [&](const std::string& name) { return name == path.back() || name.ends_with(scoped); });
    if (same != chain.end()) first = same + 1;
  }
  path.insert(path.end(), first, chain.end());
}

path_tree::path_tree(std::vector<run_summary> summaries) : runs_{std::move(summaries)} {
  std::vector<step> lifelong;
  for (const run_summary& run : runs_) {
    has_names_ &= run.unnamed_code == runs_.front().unnamed_code;
    resolution_ns_ = std::max(resolution_ns_, run.resolution_ns);
    for (const path_figures& path : run.paths)
      if (path.is_lifelong) lifelong.push_back(path.last);
  }
  std::ranges::sort(lifelong);
  if (!has_names_ || std::ranges::count(runs_, 0, &run_summary::resolution_ns) > 0) resolution_ns_ = 0;

  paths_.push_back({.runs = std::vector<path_figures>(runs_.size())});
  for (std::size_t run = 0; run < runs_.size(); ++run) add_run(run, std::exchange(runs_[run].paths, {}), lifelong);
  index_.clear();

  whole_ns_.assign(size(), std::vector<double>(runs_.size()));
  for (path_id id = size(); id-- > 0;) {
    shared_path& path = paths_[id];
    path.totals.resize(runs_.size());
    for (std::size_t run = 0; run < runs_.size(); ++run) {
      for (const cell& figures : path.runs[run].windows) path.totals[run] += figures;
      whole_ns_[id][run] += path.totals[run].all.ns;
      if (path.last.kind == step_kind::zone || path.last.kind == step_kind::turn)
        whole_ns_[path.parent][run] += whole_ns_[id][run];
    }
  }
  for (path_id id = 1; id < size(); ++id) paths_[id].is_measured = is_measurable(id);

  std::vector<path_id> units;
  for (const path_id id : paths_[outside].children)
    if (paths_[id].last.kind == step_kind::request) units.push_back(id);
  has_requests_ = !units.empty();
  // How many turns the same work takes depends on who waits for whom.
  const auto merit = [&](path_id id) {
    const double count = counts_of(id).least();
    return std::pair{count >= window_count && paths_[id].last.kind != step_kind::turn, count};
  };
  for (const path_id id : has_requests_ ? std::vector<path_id>{} : paths_[outside].children)
    if (paths_[id].is_measured && (units.empty() || merit(id) > merit(units[0]))) units = {id};
  work_.assign(runs_.size(), std::vector<double>(window_count));
  for (const path_id id : units)
    for (std::size_t run = 0; run < runs_.size(); ++run)
      for (std::size_t window = 0; window < window_count; ++window)
        work_[run][window] += paths_[id].at(run, window).all.count;
}

// What lasts as long as the run is in a trace only if that has both its ends. So what is inside it is matched without
// it, as if it stood at the root.
void path_tree::add_run(std::size_t run, std::vector<path_figures> figures, const std::vector<step>& lifelong) {
  std::vector<path_id> shared(figures.size(), outside);
  for (std::size_t index = 1; index < figures.size(); ++index) {
    path_figures& own = figures[index];
    step last = std::move(own.last);
    path_id parent = shared[own.parent];
    shared[index] = no_path;
    if (parent == no_path || (last.kind == step_kind::call && resolution_ns_ == 0)) continue;
    if (!has_names_) {
      if (last.kind == step_kind::sample) continue;
      last.chain.clear();
      if (last.kind == step_kind::turn) last.name = last.name.ends_with("request") ? "a wait, around a request" : "";
    }
    std::vector<std::string> lead;
    if (paths_[parent].is_lifelong && last.kind != step_kind::sample) lead = names_of(std::exchange(parent, outside));
    if (lead.empty() && !own.caller.empty()) lead = {own.caller};

    const auto [found, is_new] = index_.try_emplace({parent, last}, size());
    if (is_new) {
      shared_path added{parent, std::move(last), std::move(lead), {}, std::vector<path_figures>(runs_.size())};
      added.request = added.last.kind == step_kind::request ? size() : paths_[parent].request;
      added.is_copy = paths_[parent].is_copy || paths_[parent].last.kind == step_kind::turn;
      added.is_lifelong = parent == outside && std::ranges::binary_search(lifelong, added.last);
      paths_[parent].children.push_back(size());
      paths_.push_back(std::move(added));
    }
    shared[index] = found->second;
    merge(paths_[found->second].runs[run], std::move(own));
  }
}

// A call near the resolution is logged only at times, and more often the slower it is.
bool path_tree::is_always_logged(path_id call, std::size_t run) const {
  return paths_[call].runs[run].short_ns >= resolution_ns_;
}

bool path_tree::is_measurable(path_id id) const {
  const shared_path& path = paths_[id];
  const bool is_call = path.last.kind == step_kind::call;
  if (path.is_copy || !(is_call || path.is_scope() || path.last.kind == step_kind::turn)) return false;
  if (is_call && path.is_lifelong) return false;
  std::size_t having = 0;
  for (std::size_t run = 0; run < runs_.size(); ++run)
    if (path.totals[run].all.count > 0 && (!is_call || is_always_logged(id, run))) {
      ++having;
    } else if (run == latest()) {
      return false;
    }
  // Any call is logged when something unseen holds it up, so a few say nothing.
  if (is_call) return having == runs_.size() && counts_of(id).least() >= fewest_occurrences / 2;
  return 2 * (having - 1) >= latest();
}

sides path_tree::counts_of(path_id path) const {
  return sides_of([&](std::size_t run) { return count_of(path, run); });
}

double path_tree::count_of(path_id path, std::size_t run) const {
  return path == outside ? std::reduce(work_[run].begin(), work_[run].end()) : paths_[path].totals[run].all.count;
}

double path_tree::count_of(path_id path, std::size_t run, std::size_t window) const {
  return path == outside ? work_[run][window] : paths_[path].at(run, window).all.count;
}

double path_tree::whole_ns(path_id path, std::size_t run, std::size_t window) const {
  double sum = paths_[path].at(run, window).all.ns;
  for (const path_id child : paths_[path].children)
    if (paths_[child].last.kind == step_kind::zone) sum += whole_ns(child, run, window);
  return sum;
}

double path_tree::context_ns(path_id path) const {
  const path_id request = paths_[path].request;
  return request != no_path ? whole_ns(request, latest())
                            : std::max(runs_.back().running_ns, whole_ns(outside, latest()));
}

path_id path_tree::measured_above(path_id path) const {
  do path = paths_[path].parent;
  while (path != outside && !paths_[path].is_measured);
  return path;
}

std::vector<std::string> path_tree::names_of(path_id id) const {
  if (id == outside) return {};
  const shared_path& path = paths_[id];
  std::vector<std::string> names = names_of(path.parent);
  // The function around a zone would stand after it, which is the wrong way round.
  if (paths_[path.parent].last.kind != step_kind::zone) append_functions(names, path.lead);
  if (path.last.kind == step_kind::call || path.is_scope()) {
    if (path.is_scope() || names.empty() || names.back() != path.last.name) names.push_back(path.last.name);
  } else if (paths_[path.parent].last.kind == step_kind::zone && !path.last.chain.empty()) {
    append_functions(names, {path.last.chain.back()});
  } else {
    append_functions(names, path.last.chain);
  }
  return names;
}

std::string path_tree::name_of(path_id path) const {
  const step& last = paths_[path].last;
  if (last.kind == step_kind::turn) return last.name.empty() ? "turn" : "turn from " + last.name;
  return last.name;
}

}  // namespace ldb::analysis::diff
