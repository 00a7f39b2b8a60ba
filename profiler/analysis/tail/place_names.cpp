#include "profiler/analysis/tail/place_names.hpp"

#include <algorithm>
#include <utility>

namespace ldb::analysis {
namespace {

constexpr std::size_t most_nested_calls = 128;

void append(std::vector<user_frame>& frames, const std::vector<user_frame>& callers) {
  frames.insert(frames.end(), callers.begin(), callers.end());
}

}  // namespace

const named_place& place_names::operator[](place_id id) {
  const auto [found, added] = named_.try_emplace(id);
  if (added) {
    found->second = name(places_[id]);
    found->second.path = path_of(found->second.site);
  }
  return found->second;
}

named_place place_names::name(const place& where) {
  named_place named;
  if (where.from == place::source::call) named = name_call(where);
  if (where.from == place::source::offloaded) named = name_call(places_[where.outer]);
  if (where.from == place::source::chain || where.from == place::source::offloaded)
    append(named.site.frames, site_of(where.id).frames);
  if (where.from != place::source::sample) return named;

  const sample_log::stack& sample = samples_[where.id];
  const trace::chain frames = namer_.without_linker_stub(sample.frames);
  sampled_place inside = namer_.place_of(frames);
  return {namer_.sites.resolve(frames), std::move(inside.library_call), std::move(inside.innermost),
          sample.kind == trace::sample_kind::running ? samples_.count_of(where.id) : 0,
          sample.kind == trace::sample_kind::in_user_code};
}

// A call's site has the function, and the line that called it. The calls around it give the callers of that line.
named_place place_names::name_call(place call) {
  named_place named;
  std::vector<user_frame>& frames = named.site.frames;
  for (std::size_t depth = 0; call.from == place::source::call && depth < most_nested_calls; ++depth) {
    const trace::chain& site = namer_.defined.chains[call.id];
    const source_frame function = function_of(call);
    if (site.empty() || site[0].module == trace::no_module || is_foreign_frame(function)) {
      if (frames.empty() && !is_ldb_function(function.function)) named.library_call = function.function;
    } else if (frames.empty() || (!function.function.empty() && frames.back().function != function.function)) {
      named.is_users_call |= depth == 0;
      frames.push_back(
          {function.function, location_text(function, namer_.defined.modules[site[0].module], site[0].address)});
    }
    if (site.size() > 1) append(frames, namer_.sites.resolve(trace::chain{site[1]}).frames);
    call = places_[call.outer];
  }
  if (call.from != place::source::callers || frames.empty() || frames.back().function.empty()) return named;

  // The outer calls had not returned. If the thread blocked under the last known one, that chain has them.
  const std::vector<user_frame>& chain = site_of(call.id).frames;
  const auto known = std::ranges::find(chain.rbegin(), chain.rend(), frames.back().function, &user_frame::function);
  if (known != chain.rend()) frames.insert(frames.end(), known.base(), chain.end());
  return named;
}

source_frame place_names::function_of(const place& call) {
  const trace::chain& site = namer_.defined.chains[call.id];
  if (site.empty() || site[0].module == trace::no_module) return {};
  namer_.sites.note_use(site[0].module);
  return namer_.symbols.definition(namer_.defined.modules[site[0].module], site[0].address);
}

path_id place_names::path_of(const call_site& site) {
  std::vector<function_id> path;
  path.reserve(site.frames.size());
  for (const user_frame& frame : site.frames)
    path.push_back(functions_
                       .try_emplace(frame.function.empty() ? frame.location : frame.function,
                                    static_cast<function_id>(functions_.size()))
                       .first->second);
  const auto [found, added] = path_ids_.try_emplace(std::move(path), static_cast<path_id>(paths_.size()));
  if (added) paths_.push_back(&found->first);
  return found->second;
}

}  // namespace ldb::analysis
