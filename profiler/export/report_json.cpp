#include "profiler/export/report_json.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <span>

#include "profiler/export/decision_text.hpp"

namespace ldb::exporting {
namespace {

using analysis::share_of;
using json = nlohmann::ordered_json;

json text_or_null(const std::string& text) { return text.empty() ? json() : json(text); }

void add_site(json& object, const analysis::call_site& site) {
  const analysis::user_frame* const function = site.function();
  object["function"] = function != nullptr ? text_or_null(function->function) : json();
  object["location"] = function != nullptr ? json(function->location) : json();
  json names = json::array();
  json locations = json::array();
  for (const analysis::user_frame& frame : site.frames) {
    names.push_back(frame.function.empty() ? frame.location : frame.function);
    locations.push_back(frame.location);
  }
  object["stack"] = std::move(names);
  object["stack_locations"] = std::move(locations);
}

json site_or_null(const analysis::call_site& site) {
  json object;
  if (!site.frames.empty()) add_site(object, site);
  return object;
}

json request_json(const analysis::request_summary& request) {
  json object;
  object["name"] = request.name;
  object["count"] = request.count;
  const auto add_percentiles = [&](const std::string& prefix, const analysis::percentiles& figures) {
    object[prefix + "p50_ns"] = figures.p50_ns;
    object[prefix + "p99_ns"] = figures.p99_ns;
    object[prefix + "p999_ns"] = figures.p999_ns;
    object[prefix + "max_ns"] = figures.max_ns;
  };
  add_percentiles("", request.latency);
  add_percentiles("handler_", request.handler);
  object["slow_ns"] = request.slow_ns;
  object["slow_count"] = request.slow_count;
  object["typical_ns"] = request.typical_count != 0 ? json(request.typical_ns) : json();
  object["typical_queue_ns"] = request.typical_queue_ns;
  object["delay_ns"] = request.delay_ns;
  return object;
}

json way_json(const analysis::way& way, std::uint64_t all_delay_ns) {
  json object;
  object["kind"] = to_string(way.kind);
  object["share"] = share_of(way.delay_ns, all_delay_ns);
  object["delay_ns"] = way.delay_ns;
  object["backlog_ns"] = way.backlog_ns;
  return object;
}

json cause_json(const analysis::cause& cause, std::uint64_t all_delay_ns) {
  json object;
  object["share"] = share_of(cause.delay_ns, all_delay_ns);
  object["kind"] = to_string(cause.kind());
  add_site(object, cause.site);
  object["ways"] = json::array();
  for (const analysis::way& way : cause.ways) object["ways"].push_back(way_json(way, all_delay_ns));
  object["delay_ns"] = cause.delay_ns;
  object["thread"] = text_or_null(cause.thread.value_or(""));
  object["spawn_site"] = cause.spawn_site ? json(cause.spawn_site->frames.front().location) : json();
  object["spawn_function"] = cause.spawn_site ? text_or_null(cause.spawn_site->frames.front().function) : json();
  object["request"] = text_or_null(cause.request.value_or(""));

  // Of the largest part that has one.
  const auto first_part = [&](auto has) {
    const auto found = std::ranges::find_if(cause.parts, has);
    return found != cause.parts.end() ? *found : analysis::cause_part{};
  };
  object["lock"] = text_or_null(first_part([](auto& part) { return !part.lock.empty(); }).lock);
  object["waiter"] = site_or_null(first_part([](auto& part) { return !part.waiter_site.frames.empty(); }).waiter_site);
  const trace::reason waited_in = cause.parts.front().waited_in;
  object["waited_in"] = waited_in != trace::reason::none ? json(trace::to_string(waited_in)) : json();
  object["callees"] = json::array();
  for (const analysis::callee& each : cause.callees)
    object["callees"].push_back(
        {{"function", each.function}, {"from", text_or_null(each.from)}, {"share", each.share}});
  object["overloaded"] = cause.is_overload();
  object["held_back_for"] = !cause.is_held_back()                                             ? json()
                            : cause.parts.front().what == analysis::activity::held_for_memory ? json("memory")
                                                                                              : json("descriptors");
  object["doubtful"] = cause.doubtful;
  object["stalls"] = cause.stalls.count;
  object["stalls_total_ns"] = cause.stalls.total_ns;
  return object;
}

json blocking_point_json(const analysis::blocking_graph::node& node) {
  json object;
  object["reason"] = trace::to_string(node.why);
  add_site(object, node.site);
  object["count"] = node.count;
  object["wait_ns"] = node.wait_ns;
  object["cpu_ns"] = node.cpu_ns;
  return object;
}

json number_or_null(std::uint64_t number) { return number == 0 ? json() : json(number); }

void add_coverage(json& object, const analysis::coverage& covered, const trace::process_info& process) {
  object["resolution_ns"] = number_or_null(covered.coarsest_ns());
  json& scanner = object["scanner"];
  if (covered.has_frames) {
    scanner["finest_resolution_ns"] = number_or_null(covered.finest_ns());
    scanner["spinning_ns"] = std::llround(covered.spinning.time_ns);
    scanner["sleeping_ns"] = std::llround(covered.sleeping.time_ns);
    scanner["gaps"] = covered.gaps;
    scanner["gap_ns"] = covered.gap_ns;
    scanner["gap_share"] = covered.gap_share();
    scanner["reads_frames"] = covered.reads_frames;
    scanner["logs_every_call"] = covered.logs_every_call;
  }
  json& kernel = object["kernel"];
  if (!process.kernel_events.empty()) {
    kernel["source"] = process.kernel_events;
    kernel["deschedules"] = covered.deschedules;
    kernel["migrations"] = covered.migrations;
  }
  json& lost = object["lost_details"];
  lost["calls"] = covered.lost_calls;
  lost["zone_edges"] = covered.lost_zone_edges;
  lost["samples"] = covered.lost_samples;
  lost["kernel_switches"] = covered.lost_kernel_switches;
  object["mode"] = process.mode.empty() ? "full" : process.mode;
  object["start_ns"] = covered.start_time;
  object["skipped_ns"] = covered.skipped_ns;
}

json run_json(const analysis::trace_facts& facts) {
  json object;
  object["program"] = facts.process.program;
  object["duration_ns"] = facts.duration_ns();
  object["workers"] = facts.process.workers;
  object["lost_events"] = facts.lost_events;
  object["truncated"] = facts.truncated;
  add_coverage(object, facts.covered, facts.process);
  return object;
}

template <typename Item, typename Convert>
json list_json(const std::vector<Item>& items, Convert convert) {
  json list = json::array();
  for (const Item& each : items) list.push_back(convert(each));
  return list;
}

void add_spread(json& object, const analysis::spread& figures) {
  object["count"] = figures.count;
  object["p50_ns"] = figures.p50_ns;
  object["p90_ns"] = figures.p90_ns;
  object["p99_ns"] = figures.p99_ns;
  object["p999_ns"] = figures.p999_ns;
  object["max_ns"] = figures.max_ns;
}

void add_calls(json& object, const analysis::call_figures& calls) {
  add_spread(object, calls.latency);
  object["total_ns"] = calls.time.total_ns();
  object["running_ns"] = calls.time.running_ns;
  object["blocked_ns"] = calls.time.blocked_ns;
  object["waiting_ns"] = calls.time.waiting_ns;
  object["unknown_ns"] = calls.time.unknown_ns;
  object["understated"] = calls.understated;
  object["uncertain"] = calls.uncertain;
}

json named_json(const analysis::user_frame& function) {
  json object;
  object["name"] = function.function.empty() ? function.location : function.function;
  object["location"] = function.location;
  return object;
}

json calling_site_json(const analysis::calling_site& site) {
  json object;
  object["caller"] = text_or_null(site.caller.function);
  object["location"] = text_or_null(site.caller.location);
  object["inlined"] = text_or_null(site.inlined);
  add_calls(object, site.calls);
  return object;
}

json function_json(const analysis::function_summary& function) {
  json object = named_json(function.function);
  add_calls(object, function.calls);
  object["sites"] = list_json(function.sites, calling_site_json);
  return object;
}

json unreturned_json(const analysis::unreturned_call& call) {
  json object = named_json(call.function);
  object["count"] = call.count;
  object["at_least_ns"] = call.at_least_ns;
  return object;
}

json place_json(const analysis::long_turn_place& part) {
  json object;
  object["function"] = text_or_null(part.place.line.function);
  object["location"] = text_or_null(part.place.line.location);
  object["library_call"] = text_or_null(part.place.library_call);
  object["innermost"] = text_or_null(part.place.innermost);
  object["time_ns"] = part.time_ns;
  object["blocked_ns"] = part.blocked_ns;
  object["samples"] = part.samples;
  return object;
}

json long_turn_json(const analysis::long_turn_function& function) {
  json object;
  object["name"] = text_or_null(function.name);
  object["time_ns"] = function.time_ns;
  object["samples"] = function.samples;
  object["biased"] = function.is_biased;
  object["places"] = list_json(function.places, place_json);
  return object;
}

void add_functions(json& object, const analysis::function_report& report) {
  object["functions"] = list_json(report.functions, function_json);
  object["uncertain_calls"] = report.uncertain_calls;
  object["unreturned"] = list_json(report.unreturned, unreturned_json);
  object["long_turns"] = list_json(report.long_turns, long_turn_json);
}

json zone_json(const analysis::zone_figures& zone) {
  json object;
  object["name"] = zone.name;
  add_spread(object, zone.length);
  object["total_ns"] = zone.total_ns;
  object["self_ns"] = zone.self_ns;
  object["still_open"] = zone.still_open;
  return object;
}

// Takes the zones of one depth, with their children, from the front of `rest`.
json tree_json(std::span<const analysis::zone_figures>& rest, std::size_t depth) {
  json list = json::array();
  while (!rest.empty() && rest.front().depth == depth) {
    json object = zone_json(rest.front());
    rest = rest.subspan(1);
    object["children"] = tree_json(rest, depth + 1);
    list.push_back(std::move(object));
  }
  return list;
}

json decision_json(const analysis::named_decision& named) {
  const trace::decision& made = named.made;
  return {{"time_ns", made.time},
          {"action", to_string(made.what)},
          {"reason", to_string(made.why)},
          {"kind", to_string(made.on.kind)},
          {"path", named.path},
          {"expected", made.expected},
          {"seen", made.seen},
          {"setting", made.setting},
          {"zones", named.zones},
          {"text", decision_text(named)}};
}

std::string dumped(const json& object) {
  constexpr bool ascii_only = true;
  return object.dump(2, ' ', ascii_only, json::error_handler_t::replace) + '\n';
}

}  // namespace

std::string report_json(const analysis::report& report) {
  json object;
  object["program"] = report.process.program;
  object["duration_ns"] = report.duration_ns;
  object["workers"] = report.process.workers;
  object["events"] = report.events;
  object["lost_events"] = report.lost_events;
  object["truncated"] = report.truncated;
  object["incomplete_requests"] = report.incomplete_requests;
  object["delay_ns"] = report.delay_ns;
  object["slowest_request"] = report.slowest ? json(report.slowest->id) : json();
  add_coverage(object, report.covered, report.process);

  object["requests"] = json::array();
  for (const analysis::request_summary& each : report.requests) object["requests"].push_back(request_json(each));
  object["causes"] = json::array();
  for (const analysis::cause& each : report.causes) object["causes"].push_back(cause_json(each, report.delay_ns));
  object["blocking_points"] = json::array();
  for (const auto& each : report.blocking_points) object["blocking_points"].push_back(blocking_point_json(each));
  if (report.requests.empty()) add_functions(object, report.functions);
  object["zones"] = list_json(report.zones.flat, zone_json);
  object["decisions"] = list_json(report.decisions, decision_json);
  object["warnings"] = report.warnings;
  return dumped(object);
}

std::string timeline_json(const analysis::report& report) {
  static constexpr auto stances =
      std::to_array<std::string_view>({"unknown", "unread", "running", "runnable", "parked", "forked", "handed_on"});
  const analysis::timeline& line = report.timelines.front();
  json object;
  object["request"] = line.id;
  object["name"] = line.name;
  object["arrival_ns"] = line.arrival;
  object["latency_ns"] = line.latency_ns;
  object["typical_ns"] = number_or_null(line.typical_ns);
  object["causes"] =
      list_json(line.causes, [&](const analysis::cause& each) { return cause_json(each, line.latency_ns); });
  object["spans"] = list_json(line.spans, [&](const analysis::timeline_span& span) {
    json entry{{"start_ns", span.start},
               {"end_ns", span.end},
               {"state", stances[static_cast<std::size_t>(span.request_was)]},
               {"cause", span.cause},
               {"kind", to_string(line.causes[span.cause].parts[span.part].kind())},
               {"thread", number_or_null(span.thread)}};
    add_site(entry, span.code);
    return entry;
  });
  object["calls"] = list_json(line.calls, [](const analysis::timeline_call& call) {
    json entry = named_json(call.function);
    entry.update({{"start_ns", call.start}, {"end_ns", call.end}, {"thread", call.thread}, {"depth", call.depth}});
    return entry;
  });
  object["warnings"] = report.warnings;
  return dumped(object);
}

std::string functions_json(const analysis::trace_facts& facts, const analysis::function_report& report) {
  json object = run_json(facts);
  add_functions(object, report);
  object["warnings"] = report.warnings;
  return dumped(object);
}

std::string zones_json(const analysis::trace_facts& facts, const analysis::zone_report& report, bool with_tree) {
  json object = run_json(facts);
  object["own_overhead_ps"] = facts.process.zone_own_picoseconds;
  object["child_overhead_ps"] = facts.process.zone_child_picoseconds;
  object["still_open"] = report.still_open;
  object["discarded"] = report.discarded;
  object["unmatched_ends"] = report.unmatched_ends;
  object["zones"] = list_json(report.flat, zone_json);
  if (with_tree) {
    std::span<const analysis::zone_figures> rest{report.tree};
    object["tree"] = tree_json(rest, 0);
    object["outside_tree"] = report.outside_tree;
  }
  return dumped(object);
}

}  // namespace ldb::exporting
