#include "profiler/analysis/long_turns.hpp"

#include <algorithm>
#include <set>

#include "profiler/analysis/arithmetic.hpp"
#include "profiler/analysis/ranking.hpp"

namespace ldb::analysis {
namespace {

constexpr std::uint64_t least_kept_preemption_ns = 100'000;  // a sleeping scanner causes a shorter one at each tick

// What tells two functions of one name apart.
std::string definition_of(const trace::chain& frames, const trace::definitions& defined, site_resolver& sites,
                          symbolizer& symbols) {
  for (const trace::frame& frame : frames) {
    const call_site site = sites.resolve(trace::chain{frame});
    if (site.frames.empty() || site.function()->inlined) continue;
    const source_frame place = symbols.definition(defined.modules[frame.module], frame.address);
    return place.file + ':' + std::to_string(place.line);
  }
  return {};
}

}  // namespace

void long_turn_counter::weights::add(const weights& more) noexcept {
  samples += more.samples;
  fair_samples += more.fair_samples;
  add_to(blocked_ns, more.blocked_ns);
  add_to(running_ns, more.running_ns);
  add_to(fair_ns, more.fair_ns);
}

void long_turn_counter::collect(const trace::event& happened) {
  using enum trace::event_kind;
  if (happened.kind == worker_delay) preemptions_.add(happened.worker, happened.object, happened.time, happened.other);
  if (happened.kind == worker_off) workers_[happened.worker].preempted_at = happened.detail != 0 ? happened.time : 0;
  if (happened.kind != worker_on) return;
  const std::uint64_t since = std::exchange(workers_[happened.worker].preempted_at, 0);
  if (since != 0 && happened.time - since >= least_kept_preemption_ns)
    preemptions_.add(happened.worker, since, happened.time, happened.time - since);
}

void long_turn_counter::add(const trace::sample& taken, const trace::definitions& defined) {
  worker_state& worker = workers_[taken.worker];
  if (taken.turn_began != worker.turn_began)
    worker.turn_began = worker.last_sample = worker.last_fair_sample = taken.turn_began;
  const auto time_since = [&](std::uint64_t& last) {
    const std::uint64_t from = std::min(std::exchange(last, std::max(last, taken.time)), taken.time);
    return taken.time - from - preemptions_.between(taken.worker, from, taken.time);
  };

  weights added{.samples = 1};
  (taken.kind == trace::sample_kind::blocked ? added.blocked_ns : added.running_ns) = time_since(worker.last_sample);
  if (taken.kind == trace::sample_kind::running) {
    added.fair_samples = 1;
    added.fair_ns = time_since(worker.last_fair_sample);
  }
  worker.last_fair_sample += added.blocked_ns;
  chains_[unwinder_.unwind(taken, defined)].add(added);
}

// All the samples say how long a function ran. Only the fair ones say where in it, if there are enough of them.
long_turn_function long_turn_counter::divide(const std::string& name, const std::map<sampled_place, weights>& places) {
  weights all;
  for (const auto& [place, each] : places) all.add(each);
  const bool is_fair = all.fair_samples >= fewest_fair_samples && all.fair_ns > 0;

  long_turn_function function{name, 0, all.samples, !is_fair && all.running_ns > all.blocked_ns, {}};
  for (const auto& [place, each] : places) {
    std::uint64_t time_ns = is_fair
                                ? static_cast<std::uint64_t>(__uint128_t{all.running_ns} * each.fair_ns / all.fair_ns)
                                : each.running_ns;
    add_to(time_ns, each.blocked_ns);
    add_to(function.time_ns, time_ns);
    if (time_ns > 0) function.places.push_back({place, time_ns, each.blocked_ns, each.samples});
  }
  rank_by(function.places, &long_turn_place::time_ns);
  return function;
}

std::vector<long_turn_function> long_turn_counter::finish(const trace::definitions& defined, site_resolver& sites,
                                                          symbolizer& symbols, std::vector<std::string>& warnings) {
  std::map<std::pair<std::string, std::string>, std::map<sampled_place, weights>> by_function;
  std::set<trace::module_id> dead_ends;
  const sample_namer namer{defined, sites, symbols, unwinder_};
  for (const auto& [whole, counted] : chains_) {
    const trace::chain frames = namer.without_linker_stub(whole);
    const call_site site = sites.resolve(frames);
    const std::string function = site.frames.empty() ? "" : site.function()->function;
    by_function[{function, definition_of(frames, defined, sites, symbols)}][namer.place_of(frames)].add(counted);
    if (!frames.empty() && !unwinder_.can_unwind(frames.back().module, defined)) dead_ends.insert(frames.back().module);
  }
  for (const trace::module_id module : dead_ends)
    if (const std::string& path = defined.modules[module].path; is_foreign_module(path))
      warnings.push_back(path + " is missing or has changed since the recording, so samples in it have no callers");

  std::vector<long_turn_function> functions;
  for (const auto& [key, places] : by_function)
    if (long_turn_function function = divide(key.first, places); function.time_ns > 0)
      functions.push_back(std::move(function));
  rank_by(functions, &long_turn_function::time_ns);
  return functions;
}

}  // namespace ldb::analysis
