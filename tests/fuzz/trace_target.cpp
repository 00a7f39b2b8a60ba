// The reader keeps its promises to the analyses whatever the file holds, and `ldbprof check` agrees with it.
#include <algorithm>
#include <optional>
#include <sstream>

#include "profiler/analysis/check.hpp"
#include "profiler/format/event_decoder.hpp"
#include "profiler/format/reader.hpp"
#include "tests/fuzz/terminal_text.hpp"
#include "tests/fuzz/trace_inputs.hpp"

namespace ldb::fuzz {
namespace {

struct tally {
  std::uint64_t events = 0;
  std::uint64_t zone_edges = 0;
  std::uint64_t samples = 0;
  bool truncated = false;
};

void require_defined_ids(const trace::reader& source) {
  const trace::definitions& defined = source.defined();
  const auto require_names = [&](const std::vector<trace::name_id>& names) {
    for (const trace::name_id name : names) require(name < defined.names.size(), "a listed name is defined");
  };
  const auto require_path = [&](const trace::path& path) {
    require(path.site < defined.chains.size(), "a path's site is defined");
    require_names(path.names);
  };
  const auto require_graph = [&](const trace::graph_summary& graph) {
    for (const trace::graph_edge& edge : graph.edges)
      require(std::max(edge.from.site, edge.to.site) < defined.chains.size(), "an edge's sites are defined");
  };

  for (const trace::chain& frames : defined.chains)
    for (const trace::frame& each : frames) require(each.module < defined.modules.size(), "a frame has its module");
  for (const trace::mapping& each : defined.mappings)
    require(each.module < defined.modules.size(), "a mapping has its module");
  for (const trace::decision& each : source.decisions()) {
    require_path(each.on);
    require_names(each.zones);
  }
  for (const auto& each : source.omitted()) require_path(each.first);
  require_graph(source.resources());
  if (source.graph()) require_graph(*source.graph());
}

std::optional<tally> read_trace(std::string_view file) try {
  std::istringstream input{std::string{file}};
  trace::reader source{input};
  const trace::definitions& defined = source.defined();
  tally seen;
  source.on_zones([&](const trace::zone_run& run) {
    seen.zone_edges += run.edges.size();
    for (std::uint64_t time = 0; const trace::zone_edge& edge : run.edges) {
      require(edge.name < defined.names.size(), "a zone's name is defined");
      require(time <= edge.time && edge.time < trace::max_time_ns, "the edges of a run come in order of time");
      time = edge.time;
    }
  });
  source.on_sample([&](const trace::sample& taken) {
    ++seen.samples;
    require(taken.turn_began <= taken.time && taken.time < trace::max_time_ns, "a sample lies in its turn");
  });

  std::uint64_t time = 0;
  for (auto events = source.next_events(); !events.empty(); events = source.next_events()) {
    seen.events += events.size();
    for (const trace::event& each : events) {
      require(each.site < defined.chains.size() && each.name < defined.names.size(), "an event's ids are defined");
      require(time <= each.time, "events come in order of time");
      time = each.time;
    }
  }
  require(time <= source.end_time() && source.end_time() < trace::max_time_ns, "the trace ends after its events");
  require(source.truncated() ? source.whole_bytes() <= file.size() : source.whole_bytes() == file.size(),
          "a whole trace is read to its last byte");
  require_defined_ids(source);
  seen.truncated = source.truncated();
  return seen;
} catch (const trace::format_error& error) {
  require(is_safe_to_print(error.what()), "a refusal is one printable line");
  return std::nullopt;
}

std::optional<analysis::check_result> check(std::string_view file) try {
  std::istringstream input{std::string{file}};
  return analysis::check_trace(input);
} catch (const trace::format_error&) {
  return std::nullopt;
}

// As a crash of the recorded program would leave it.
void require_readable_when_cut(std::string_view file, const tally& whole) {
  const std::size_t first_end =
      trace::file_header_bytes + trace::block_header_bytes + blocks_of(file)[0].payload.size();
  if (first_end == file.size()) return;
  detail::fast_random random = random_from(file);
  const std::optional<tally> part = read_trace(file.substr(0, first_end + pick(random, file.size() - first_end)));
  require(part && part->truncated && part->events <= whole.events, "a good trace may be cut after its first block");
}

bool run_trace(std::string_view file) {
  const std::optional<tally> seen = read_trace(file);
  const std::optional<analysis::check_result> checked = check(file);
  require(seen.has_value() == checked.has_value(), "check refuses just what the reader does");
  if (!seen) return false;
  require(checked->facts.events == seen->events && checked->zone_edges == seen->zone_edges &&
              checked->samples == seen->samples,
          "check sees all that the reader gives");
  require(checked->first_violations.size() == std::min(checked->violations, analysis::check_result::max_listed),
          "check lists the first violations, and no more");
  require_readable_when_cut(file, *seen);
  return true;
}

}  // namespace

const target trace_target{"trace", run_trace, trace_seeds, mutate_trace};

}  // namespace ldb::fuzz
