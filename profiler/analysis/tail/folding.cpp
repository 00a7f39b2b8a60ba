#include "profiler/analysis/tail/folding.hpp"

#include <algorithm>
#include <set>

namespace ldb::analysis {
namespace {

constexpr double most_of_the_time = 0.75;

// Outside a hold, a wait is a cause where it stands.
bool may_fold(const charge& on) { return on.what == activity::holding || on.who.waited_in == trace::reason::none; }

}  // namespace

void folding::weights::add(const std::vector<function_id>& path, weight added) {
  std::set<std::uint64_t> seen_functions;  // recursion counts once
  std::set<std::uint64_t> seen_calls;
  const auto count = [&](std::set<std::uint64_t>& seen, id_map<weight>& sums, std::uint64_t key) {
    if (!seen.insert(key).second) return;
    weight& sum = sums[key];
    sum = {sum.time_ns + added.time_ns, sum.alone + added.alone};
  };
  for (std::size_t depth = 0; depth < path.size(); ++depth) {
    count(seen_functions, functions, path[depth]);
    if (depth > 0) count(seen_calls, calls, paired(path[depth], path[depth - 1]));
  }
}

folding::folding(const std::vector<debt>& excess, const episode_sample& stalls, const usual_work& usual,
                 place_names& names)
    : names_{names} {
  std::map<path_id, double> delays_ns;
  for (const debt& each : excess) delays_ns[names[each.on.who.place].path] += static_cast<double>(each.delay_ns);
  for (const auto& [path, delay_ns] : delays_ns) delay_.add(names.functions_of(path), {delay_ns});

  for (const episode& stall : stalls.episodes) {
    weights inside;
    for (const auto& [path, part] : usual.divide(stall))
      inside.add(names.functions_of(path),
                 {part.unusual_ns, part.samples > 0 ? part.unusual_ns * part.unusual_ns / part.samples : 0});
    for (const auto& [call, callee] : inside.calls) {
      pairs& sum = in_stalls_[call];
      sum.in_caller += callee.time_ns * inside.functions.at(call >> 32).time_ns - callee.alone;
      sum.in_callee += callee.time_ns * callee.time_ns - callee.alone;
    }
  }
}

bool folding::holds_the_time(function_id caller, function_id callee) const {
  const auto stalls = in_stalls_.find(paired(caller, callee));
  if (stalls == in_stalls_.end() || stalls->second.in_callee >= most_of_the_time * stalls->second.in_caller)
    return true;
  const auto delay = delay_.calls.find(paired(caller, callee));
  return delay != delay_.calls.end() && delay->second.time_ns >= most_of_the_time * delay_.functions.at(caller).time_ns;
}

std::size_t folding::depth_of(const charge& on) const {
  const named_place& place = names_[on.who.place];
  const std::vector<function_id>& path = names_.functions_of(place.path);
  if (path.empty() || !may_fold(on)) return 0;

  // The function that took a lock answers for the hold, whatever its callers did before and after.
  std::size_t depth = path.size() - 1;
  if (const user_frame* const taker = names_.site_of(on.who.hold_site).function();
      taker != nullptr && !taker->function.empty()) {
    const std::vector<user_frame>& frames = place.site.frames;
    const auto found = std::ranges::find(frames, taker->function, &user_frame::function);
    if (found != frames.end()) depth = static_cast<std::size_t>(found - frames.begin());
  }
  while (depth > 0 && (path[depth] == path[depth - 1] || holds_the_time(path[depth], path[depth - 1]))) --depth;
  return depth;
}

}  // namespace ldb::analysis
