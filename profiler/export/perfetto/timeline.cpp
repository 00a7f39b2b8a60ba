#include "profiler/export/perfetto/timeline.hpp"

#include <fmt/core.h>

#include "profiler/export/perfetto/call_tracks.hpp"
#include "profiler/export/perfetto/lock_tracks.hpp"
#include "profiler/export/perfetto/request_tracks.hpp"
#include "profiler/export/perfetto/system_tracks.hpp"
#include "profiler/export/perfetto/turn_tracks.hpp"
#include "profiler/export/perfetto/zone_tracks.hpp"
#include "profiler/export/text.hpp"

namespace ldb::exporting::perfetto {
namespace {

void require_timeline(const survey& surveyed, window shown) {
  if (surveyed.facts.graph && surveyed.facts.events == 0)
    throw trace::format_error{"holds only a blocking graph, which has no timeline; record with LDB_PROFILE=1"};
  if (shown.from > surveyed.end_time)
    throw trace::format_error{fmt::format("ends after {}, before the window begins; use an earlier --from",
                                          duration_text(surveyed.end_time))};
}

void require_same_trace(bool is_same) {
  if (!is_same) throw trace::format_error{"was replaced while it was being read"};
}

std::vector<std::string> notes_on(const survey& surveyed, const canvas& page) {
  std::vector<std::string> notes = page.words.warnings();
  if (surveyed.facts.truncated) notes.emplace_back("the trace was cut short, so the timeline ends early");
  if (surveyed.facts.has_loss) notes.emplace_back("events were lost; the track \"stops and losses\" shows when");
  const omissions& left_out = page.left_out;
  if (left_out.requests > 0)
    notes.push_back(fmt::format("over {} requests were open at once, so the timeline marks only the end of {}",
                                canvas::most_request_lanes, count_text(left_out.requests, "request")));
  if (left_out.holds > 0)
    notes.push_back(fmt::format("over {} locks were held at once, so the timeline lacks {}", canvas::most_lanes,
                                count_text(left_out.holds, "hold")));
  for (const auto& [count, noun] : {std::pair{left_out.calls, "call"}, std::pair{left_out.zones, "zone"}})
    if (count > 0)
      notes.push_back(fmt::format(
          "the timeline lacks {}: over {} threads were in one at once, or they nest over {} deep. --request gives a "
          "request's threads their own tracks",
          count_text(count, noun), canvas::most_lanes, canvas::most_depth));
  return notes;
}

}  // namespace

std::vector<std::string> write_timeline(std::istream& input, analysis::symbolizer& symbols, const selection& wanted,
                                        const byte_sink& output) {
  survey surveyed = survey_trace(input, wanted.shown, wanted.request);
  require_timeline(surveyed, wanted.shown);
  const analysis::trace_facts& facts = surveyed.facts;

  // A dump has the time before its start only in a few long slices.
  const std::uint64_t from =
      wanted.shown.from == 0 ? std::min(facts.covered.start_time, wanted.shown.to) : wanted.shown.from;
  canvas page{output, surveyed, symbols, {from, std::min(wanted.shown.to, surveyed.end_time)}};
  turn_tracks turns{page};
  request_tracks requests{page};
  lock_tracks locks{page};
  system_tracks system{page};
  call_tracks calls{page, surveyed.calls};
  zone_tracks zones{page};
  if (wanted.request != nullptr) requests.explain(*wanted.request);

  std::uint64_t events = 0;  // the trace of a running server may have grown since the first pass
  const auto add_event = [&](const trace::event& happened) {
    if (++events > facts.events) return;
    require_same_trace(happened.site < facts.defined.chains.size() && happened.name < facts.defined.names.size());
    turns.add(happened);
    requests.add(happened);
    locks.add(happened);
    system.add(happened);
    calls.add(happened);
  };
  const auto add_zones = [&](const trace::zone_run& run, const trace::reader&) {
    for (const trace::zone_edge& edge : run.edges)
      if (edge.name < facts.defined.names.size()) zones.add(run.thread, edge);
  };
  const analysis::trace_facts again = analysis::read_pass(input, add_event, {.zones = add_zones});
  require_same_trace(again.process.start_unix_ns == facts.process.start_unix_ns && again.events >= facts.events);

  turns.finish(surveyed.end_time);
  requests.finish(surveyed.end_time);
  locks.finish(surveyed.end_time);
  system.finish(surveyed);
  calls.finish();
  zones.finish(surveyed.end_time);
  page.packets.flush();
  return notes_on(surveyed, page);
}

}  // namespace ldb::exporting::perfetto
