#include "profiler/analysis/diff/path_table.hpp"

#include <algorithm>

#include "profiler/analysis/short_name.hpp"

namespace ldb::analysis::diff {
namespace {

constexpr std::size_t kept_lengths = 256;
constexpr double deviations_between_deciles = 2.56;  // the first and the ninth, of a normal distribution

// Each kind of step has only part of the table, so that a flood of one leaves room for the scopes.
constexpr std::size_t room_for(step_kind kind) {
  if (kind == step_kind::sample) return max_paths / 2;
  return kind == step_kind::request || kind == step_kind::zone ? max_paths : max_paths * 3 / 4;
}

std::uint64_t key_of(blocking_point point) { return paired(point.site, static_cast<std::uint32_t>(point.why)); }

template <typename Cache, typename Key, typename Make>
step_id cached(Cache& cache, const Key& key, Make make) {
  if (const auto found = cache.find(key); found != cache.end()) return found->second;
  const step_id made = make();
  if (cache.size() < 16 * max_paths) cache.emplace(key, made);
  return made;
}

std::string hex_of(std::string_view bytes) {
  static constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  for (const char each : bytes) text += {digits[static_cast<unsigned char>(each) >> 4], digits[each & 15]};
  return text;
}

}  // namespace

path_table::path_table(const trace::definitions& defined, symbolizer& symbols)
    : defined_{defined}, symbols_{symbols}, sites_{defined, symbols} {}

step_id path_table::intern(step named) {
  if (const auto found = step_ids_.find(named); found != step_ids_.end()) return found->second;
  if (steps_.size() >= room_for(named.kind)) {
    is_full_ = true;
    return no_step;
  }
  const auto added = step_ids_.emplace(std::move(named), steps_.size()).first;
  steps_.push_back(&added->first);
  return added->second;
}

// The function that is not inlined: what a compiler inlines differs between builds, and a call never names it.
std::string path_table::function_at(trace::frame frame) {
  const call_site site = sites_.resolve(trace::chain{frame});
  if (site.frames.empty()) return {};
  // A thread's lambda is often inlined into ldb's entry, and the function that it calls into the lambda.
  const auto named = std::find_if(site.frames.rbegin(), site.frames.rend(), [](const user_frame& each) {
    return !each.inlined || !each.function.ends_with(lambda_name);
  });
  const std::string& name = (named != site.frames.rend() ? *named : site.frames.back()).function;
  if (!name.empty()) return name;
  // An entry of the procedure linkage table has no name in any build.
  if (symbols_.problem(defined_.modules[frame.module]).empty()) return {};
  unnamed_.insert(frame.module);
  return site.frames.back().location;
}

// A function that recurs stands once, so that every depth of a recursion is one path.
std::vector<std::string> path_table::functions_of(const trace::chain& frames) {
  std::vector<std::string> names;
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
    std::string name = function_at(*frame);
    if (name.empty()) continue;
    names.erase(std::ranges::find(names, name), names.end());
    if (names.size() < max_depth) names.push_back(std::move(name));
  }
  return names;
}

step_id path_table::scope_step(step_kind kind, trace::name_id name) {
  return cached(scope_steps_, paired(static_cast<std::uint32_t>(kind), name),
                [&] { return intern({kind, defined_.names[name]}); });
}

step_id path_table::call_step(trace::chain_id site) {
  return cached(call_steps_, site, [&] {
    const trace::chain& frames = defined_.chains[site];
    if (frames.empty()) return no_step;
    // The user's code may be inlined into a library's function, and that call is still the library's.
    const call_site own = sites_.resolve(trace::chain{frames[0]});
    if (own.frames.empty() || own.frames.back().inlined) return no_step;
    std::string name = function_at(frames[0]);
    return name.empty() ? no_step : intern({step_kind::call, std::move(name)});
  });
}

step_id path_table::wait_step(blocking_point at, trace::name_id lock) {
  return cached(wait_steps_, std::pair{key_of(at), std::uint64_t{lock}}, [&] {
    return intern({step_kind::wait, defined_.names[lock], functions_of(defined_.chains[at.site]), at.why});
  });
}

step_id path_table::turn_step(blocking_point from, blocking_point to, bool has_request) {
  return cached(turn_steps_, std::pair{key_of(from), key_of(to) | (has_request ? 0x100 : 0)}, [&] {
    const std::vector<std::string> before = functions_of(defined_.chains[from.site]);
    const std::vector<std::string> after = functions_of(defined_.chains[to.site]);
    const auto end_text = [](const std::vector<std::string>& names, trace::reason why) {
      return std::string{to_string(why)} + (names.empty() ? "" : " in " + names.back());
    };
    step turn{step_kind::turn, end_text(before, from.why) + " to " + end_text(after, to.why), {}, to.why};
    // Lambdas share a name, and this at least tells those that serve from those in the background.
    if (has_request) turn.name += ", around a request";
    // A thread starts and exits in its outermost function. The chain of its start is that of the spawn.
    if (from.why == trace::reason::start || to.why == trace::reason::exit) {
      const std::vector<std::string>& known = from.why == trace::reason::start ? after : before;
      if (!known.empty()) turn.chain = {known.front()};
    } else {
      turn.chain.assign(before.begin(), std::ranges::mismatch(before, after).in1);
    }
    return intern(std::move(turn));
  });
}

step_id path_table::sample_step(const trace::chain& frames) {
  return intern({step_kind::sample, "", functions_of(frames)});
}

path_id path_table::child(path_id parent, step_id next) {
  if (parent == no_path || next == no_step) return no_path;
  if (const auto found = children_.find(paired(parent, next)); found != children_.end()) return found->second;
  if (paths_[parent].depth == max_depth || paths_.size() >= room_for(steps_[next]->kind)) {
    is_full_ = true;
    return no_path;
  }
  const auto added = static_cast<path_id>(paths_.size());
  paths_.push_back({{.parent = parent, .last = *steps_[next]}, next, paths_[parent].depth + 1});
  children_.emplace(paired(parent, next), added);
  return added;
}

path_id path_table::find_above(path_id path, step_id wanted) const {
  while (path != no_path && paths_[path].last != wanted) path = paths_[path].figures.parent;
  return path;
}

void path_table::count(const occurrence& seen) {
  if (seen.path == no_path) return;
  entry& path = paths_[seen.path];
  if (path.figures.windows.empty()) {
    path.figures.windows.resize(window_count);
    path.figures.thread = seen.thread;
  }
  const amount added{seen.is_counted ? 1.0 : 0.0, seen.ns};
  cell& figures = path.figures.windows[seen.window];
  figures.all += added;
  if (seen.is_clean) figures.clean += added;
  if (seen.is_nested) figures.nested += added;
  if (seen.is_fine) figures.fine += added;
  path.figures.doubtful_ns += seen.doubtful_ns;
  path.figures.waits += seen.waits;

  if (!seen.is_counted) return;
  if (++path.seen <= kept_lengths) {
    path.lengths.push_back(static_cast<float>(seen.ns));
  } else if (const std::uint64_t slot = random_() % path.seen; slot < kept_lengths) {
    path.lengths[slot] = static_cast<float>(seen.ns);
  }
}

void path_table::note_caller(path_id path, trace::chain_id site) {
  const trace::chain& frames = defined_.chains[site];
  if (path != no_path && paths_[path].seen == 0 && frames.size() > 1)
    paths_[path].figures.caller = function_at(frames[1]);
}

void path_table::finish(run_summary& run) {
  for (entry& path : paths_) {
    std::ranges::sort(path.lengths);
    if (!path.lengths.empty()) {
      const std::size_t tenth = path.lengths.size() / 10;
      const double low = path.figures.short_ns = std::max(path.lengths[tenth], 0.0F);
      const double high = path.lengths[path.lengths.size() - 1 - tenth];
      if (high > low) path.figures.spread = (high - low) / deviations_between_deciles / ((high + low) / 2);
    }
    // Taking off overheads and recursions can overshoot.
    for (cell& figures : path.figures.windows)
      for (amount* const part : {&figures.all, &figures.clean, &figures.nested, &figures.fine})
        part->ns = std::max(part->ns, 0.0);
    run.paths.push_back(std::move(path.figures));
  }
  run.has_too_many_paths = is_full_;
  for (const trace::module_id id : unnamed_) {
    const trace::module_info& module = defined_.modules[id];
    const std::string problem = symbols_.problem(module);
    run.unnamed_code += (module.build_id.empty() ? module.path : hex_of(module.build_id)) + ' ';
    run.warnings.push_back(module.path + ' ' + problem);
  }
}

}  // namespace ldb::analysis::diff
