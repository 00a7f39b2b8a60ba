#include "profiler/analysis/functions.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "profiler/analysis/ranking.hpp"

namespace ldb::analysis {
namespace {

struct call_tally {
  distribution lengths;
  call_figures figures;
  std::uint64_t omitted_ns = 0;

  void add(const timed_call& call) {
    if (call.is_uncertain) {
      ++figures.uncertain;
      return;
    }
    lengths.add(call.duration_ns);
    figures.time += call.split;
    figures.understated += call.began.is_in_gap ? 1 : 0;
  }

  void add(const trace::omission& some) {
    for (const auto& [step, count] : some.counts_by_step) lengths.add(trace::middle_of_step(step), count);
    add_to(omitted_ns, some.total_ns);
  }

  // The calls that were only counted are taken to have spent their time as the others did.
  call_figures finish() {
    figures.latency = lengths.summary();
    time_split& time = figures.time;
    const std::uint64_t known_ns = time.running_ns + time.blocked_ns + time.waiting_ns;
    if (known_ns == 0) add_to(time.unknown_ns, omitted_ns);
    for (std::uint64_t* part : {&time.running_ns, &time.blocked_ns, &time.waiting_ns})
      if (known_ns != 0) add_to(*part, static_cast<std::uint64_t>(__uint128_t{omitted_ns} * *part / known_ns));
    return figures;
  }
};

std::pair<std::uint64_t, std::uint64_t> tail_of(const call_figures& calls) {
  return {calls.latency.p999_ns, calls.latency.max_ns};
}

bool is_named(std::string_view function, std::string_view wanted) {
  if (wanted.ends_with("()") && !wanted.ends_with("operator()")) wanted.remove_suffix(2);
  if (!function.ends_with(wanted)) return false;
  function.remove_suffix(wanted.size());
  return function.empty() || function.ends_with("::");
}

bool is_wanted(const function_query& query, const user_frame& function) {
  return (query.name.empty() || is_named(function.function, query.name)) &&
         (!query.matches || query.matches(function.function) || query.matches(function.location));
}

bool is_wanted(const function_query& query, const long_turn_function& turns) {
  return (query.caller.empty() || is_named(turns.name, query.caller)) &&
         std::ranges::any_of(turns.places, [&](const long_turn_place& part) {
           return is_wanted(query, user_frame{turns.name, part.place.line.location});
         });
}

class function_counter {
 public:
  function_counter(const trace_facts& facts, symbolizer& symbols, site_resolver& sites, const function_query& query)
      : facts_{facts}, query_{query}, symbols_{symbols}, sites_{sites} {}

  void add(const trace::event& happened, timed_call call) {
    const bool returns = happened.kind == trace::event_kind::call;
    const auto [function, site] = tallies_of(happened.site);
    if (function == nullptr) return;
    // The scanner may tell of an open call just after its return.
    if (call.was_seen_open) {
      sighting& seen = function->sightings[{happened.thread, happened.object}];
      seen.has_returned |= returns;
      if (!returns && !call.is_uncertain) seen.at_least_ns = std::max(seen.at_least_ns, call.duration_ns);
    }
    if (!returns) return;
    if (facts_.covered.starts_midway && happened.object == 0) return;  // it began at some time before the recording
    call.is_uncertain &= !facts_.covered.logs_every_call;
    function->calls.add(call);
    if (site != nullptr) site->add(call);
  }

  void finish(function_report& result) {
    for (const auto& [path, some] : facts_.omitted) {
      if (path.kind != trace::path_kind::call) continue;
      const auto [function, site] = tallies_of(path.site);
      if (function != nullptr) function->calls.add(some);
      if (site != nullptr) site->add(some);
    }
    for (auto& [key, tally] : functions_) {
      function_summary summary{tally.function, tally.calls.finish(), {}};
      result.uncertain_calls += summary.calls.uncertain;
      result.understated_calls += summary.calls.understated;
      for (auto& [place, calls] : tally.sites)
        if (const call_figures figures = calls.finish(); figures.latency.count > 0)
          summary.sites.push_back({place.first, place.second, figures});
      rank_by(summary.sites, [](const calling_site& site) { return tail_of(site.calls); });
      if (summary.calls.latency.count > 0) result.functions.push_back(std::move(summary));

      unreturned_call open{tally.function};
      for (const auto& [call, seen] : tally.sightings) {
        if (seen.has_returned || seen.at_least_ns == 0) continue;
        ++open.count;
        open.at_least_ns = std::max(open.at_least_ns, seen.at_least_ns);
      }
      if (open.count > 0) result.unreturned.push_back(std::move(open));
    }
    rank_by(result.functions, [](const function_summary& function) { return tail_of(function.calls); });
    rank_by(result.unreturned, &unreturned_call::at_least_ns);
  }

 private:
  using site_key = std::pair<user_frame, std::string>;  // as in calling_site

  struct sighting {
    std::uint64_t at_least_ns = 0;
    bool has_returned = false;
  };

  struct function_tally {
    user_frame function;
    call_tally calls;
    std::map<site_key, call_tally> sites;
    std::map<std::pair<trace::thread_id, std::uint64_t>, sighting> sightings;  // by generation
  };

  std::pair<function_tally*, call_tally*> tallies_of(trace::chain_id id) {
    const auto [found, added] = by_chain_.try_emplace(id);
    if (!added) return found->second;
    const trace::chain& frames = facts_.defined.chains.at(id);
    function_tally* const function = frames.empty() ? nullptr : function_at(frames[0]);
    if (function == nullptr || !is_wanted(query_, function->function)) return {};
    const site_key site = frames.size() > 1 ? site_at(frames[1]) : site_key{};
    if (!query_.caller.empty() && !is_named(site.first.function, query_.caller) &&
        !is_named(site.second, query_.caller))
      return {};
    return found->second = {function, frames.size() > 1 ? &function->sites[site] : nullptr};
  }

  // Null for one of ldb's. Its clones and its exits share a name and a definition.
  function_tally* function_at(trace::frame frame) {
    const trace::module_info& module = facts_.defined.modules[frame.module];
    source_frame defined;
    if (frame.module != trace::no_module) {
      sites_.note_use(frame.module);
      defined = symbols_.definition(module, frame.address);
    }
    if (is_ldb_function(defined.function)) return nullptr;
    const bool has_only_name = !defined.function.empty() && (defined.file.empty() || defined.line == 0);
    const std::string location =
        has_only_name ? std::string{base_name(module.path)} : location_text(defined, module, frame.address);
    function_tally& tally = functions_[{defined.function, location, defined.file.empty() ? module.path : defined.file}];
    tally.function = {defined.function, location};
    return &tally;
  }

  site_key site_at(trace::frame frame) {
    if (frame.module == trace::no_module) return {};
    const trace::module_info& module = facts_.defined.modules[frame.module];
    if (is_foreign_module(module.path)) return {{"", std::string{base_name(module.path)}}, ""};

    const std::vector<source_frame> all = symbols_.resolve(module, frame.address);
    const source_frame outermost = all.empty() ? source_frame{} : all.back();
    const std::vector<user_frame> own = sites_.resolve(trace::chain{frame}).frames;
    const bool is_ldb = is_ldb_function(outermost.function);
    if (own.empty())
      return is_ldb ? site_key{} : site_key{{outermost.function, location_text(outermost, module, frame.address)}, ""};
    // A thread's lambda is often inlined into ldb's entry.
    const std::string& caller = is_ldb ? own.back().function : outermost.function;
    return {{caller, own.front().location}, own.front().function != caller ? own.front().function : ""};
  }

  const trace_facts& facts_;
  const function_query& query_;
  symbolizer& symbols_;
  site_resolver& sites_;
  std::map<std::tuple<std::string, std::string, std::string>, function_tally> functions_;
  std::unordered_map<trace::chain_id, std::pair<function_tally*, call_tally*>> by_chain_;
};

}  // namespace

function_report build_function_report(std::istream& input, symbolizer& symbols, trace_facts& facts,
                                      const function_query& query) {
  call_timer timer;
  long_turn_counter turns;
  facts = read_pass(input, [&](const trace::event& happened) {
    timer.collect(happened);
    turns.collect(happened);
  });
  if (facts.truncated) timer.cut_short();
  timer.start_second_pass();

  site_resolver sites{facts.defined, symbols};
  function_counter calls{facts, symbols, sites, query};
  std::uint64_t events = 0;  // the trace of a running server may have grown since the first pass
  const auto check_same = [](bool is_same) {
    if (!is_same) throw trace::format_error{"was replaced while it was being read"};
  };
  const auto add_event = [&](const trace::event& happened) {
    if (++events > facts.events) return;
    check_same(happened.site < facts.defined.chains.size());
    if (const std::optional<timed_call> call = timer.replay(happened)) calls.add(happened, *call);
  };
  const auto add_sample = [&](const trace::sample& taken, const trace::reader& source) {
    if (source.defined().modules.size() <= facts.defined.modules.size()) turns.add(taken, source.defined());
  };
  const trace_facts again = read_pass(input, add_event, {.sample = add_sample});
  check_same(again.process.start_unix_ns == facts.process.start_unix_ns && again.events >= facts.events);

  function_report result;
  calls.finish(result);
  result.long_turns = turns.finish(facts.defined, sites, symbols, result.warnings);
  std::erase_if(result.long_turns, [&](const long_turn_function& each) { return !is_wanted(query, each); });
  for (std::string& warning : sites.warnings()) result.warnings.push_back(std::move(warning));
  return result;
}

}  // namespace ldb::analysis
