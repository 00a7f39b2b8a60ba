#include "profiler/export/detail_text.hpp"

#include <fmt/core.h>

#include <utility>

#include "profiler/export/table.hpp"

namespace ldb::exporting {
namespace {

using analysis::share_of;

constexpr std::size_t rows_in_report = 5;
constexpr std::size_t turns_in_report = 3;
constexpr std::size_t places_in_report = 2;
constexpr std::size_t places_under_function = 4;
constexpr double least_shown_place_share = 0.01;

std::string run_header_text(const analysis::trace_facts& facts, const std::string& more) {
  std::string losses = facts.has_loss ? "some events lost" : "no events lost";
  if (facts.lost_events != 0) losses = count_text(facts.lost_events, "event") + " lost";
  return fmt::format("{}   {}, {}, {}{}{}\n", printable_name(facts.process.program), duration_text(facts.duration_ns()),
                     count_text(facts.process.workers, "worker"), losses, more, facts.truncated ? ", cut short" : "");
}

std::string rest_text(std::size_t all, std::size_t shown, std::string_view noun, std::string_view where) {
  return all > shown ? fmt::format("  and {}; {}\n", count_text(all - shown, noun), where) : "";
}

std::string range_text(const analysis::coverage& covered) {
  const std::string finest = duration_text(covered.finest_ns());
  const std::string coarsest = duration_text(covered.coarsest_ns());
  return finest == coarsest ? finest : "between " + finest + " and " + coarsest;
}

std::string resolution_limit_text(const analysis::coverage& covered) {
  if (covered.logs_every_call) return "Every call is counted, because LDB_TICK was 0.\n";
  return fmt::format("Calls shorter than {} are not counted: the counts and percentiles are of the longer ones.\n",
                     covered.coarsest_ns() == 0                     ? "two ticks of the scanner"
                     : covered.finest_ns() == covered.coarsest_ns() ? duration_text(covered.coarsest_ns())
                                                                    : "the resolution");
}

std::string scanner_text(const analysis::coverage& covered) {
  if (covered.coarsest_ns() == 0) return "The scanner measured no tick, so the resolution is unknown.\n";
  std::string mode = covered.spinning.ticks > 0 ? "spun" : "slept between ticks";
  if (covered.spinning.ticks > 0 && covered.sleeping.ticks > 0)
    mode =
        fmt::format("spun for {} ({}) and slept between ticks for the rest ({})",
                    percent_text(covered.spinning.time_ns / (covered.spinning.time_ns + covered.sleeping.time_ns)),
                    duration_text(covered.spinning.resolution_ns()), duration_text(covered.sleeping.resolution_ns()));
  if (covered.gaps == 0) return "The scanner " + mode + ", without a gap.\n";
  return fmt::format(
      "The scanner {}.\nIts gaps took {} of the busy time; a call that lies within one is missed, however long.\n",
      mode, percent_text(covered.gap_share()));
}

std::string kernel_text(const analysis::trace_facts& facts) {
  const std::string& source = facts.process.kernel_events;
  if (source.empty()) return "The kernel's switches were not recorded, so \"running\" is all the time on a worker.\n";
  const bool is_exact = source == "perf";
  return fmt::format(
      "The kernel preempted workers {}{} and moved them to another CPU {} (from {}).\n{}", is_exact ? "" : "at least ",
      count_text(facts.covered.deschedules, "time"), count_text(facts.covered.migrations, "time"),
      printable_name(source),
      is_exact ? "" : "So waiting for a CPU is an estimate, and \"running\" includes sleep in the kernel.\n");
}

std::vector<std::string> call_row(const analysis::call_figures& calls, bool with_unknown, std::string name) {
  const analysis::spread& latency = calls.latency;
  std::vector<std::string> row{count_text(latency.count)};
  for (const std::uint64_t each : {latency.p50_ns, latency.p90_ns, latency.p99_ns, latency.p999_ns, latency.max_ns})
    row.push_back(duration_text(each));
  const analysis::time_split& time = calls.time;
  for (const std::uint64_t each : {time.running_ns, time.blocked_ns, time.waiting_ns, time.unknown_ns})
    row.push_back(each == 0 ? "-" : percent_text(share_of(each, time.total_ns())));
  if (!with_unknown) row.pop_back();
  row.push_back(std::move(name));
  return row;
}

std::string site_text(const analysis::calling_site& site) {
  if (site.caller.location.empty()) return "  from ldb";
  return "  from " + frame_text(site.caller) +
         (site.inlined.empty() ? "" : ", in " + function_text({site.inlined, ""}));
}

bool has_unknown_time(std::span<const analysis::function_summary> functions) {
  return std::ranges::any_of(functions, [](const auto& each) { return each.calls.time.unknown_ns != 0; });
}

std::string calls_text(std::span<const analysis::function_summary> functions, std::size_t sites) {
  const bool with_unknown = has_unknown_time(functions);
  table rows{{"calls", "p50", "p90", "p99", "p99.9", "max", "running", "blocked", "waiting", "function"}};
  if (with_unknown) rows[0].insert(rows[0].end() - 1, "unknown");
  const auto add_bare_row = [&](std::string name) { rows.emplace_back(rows[0].size()).back() = std::move(name); };
  for (const analysis::function_summary& each : functions) {
    rows.push_back(call_row(each.calls, with_unknown, frame_text(each.function)));
    if (sites == 0) continue;
    if (each.sites.size() == 1) {
      add_bare_row(site_text(each.sites.front()));
      continue;
    }
    for (const analysis::calling_site& site : first_of(each.sites, sites))
      rows.push_back(call_row(site.calls, with_unknown, site_text(site)));
    if (each.sites.size() > sites) add_bare_row("  and " + count_text(each.sites.size() - sites, "more site"));
  }
  return figures_text(rows);
}

std::string unreturned_text(const analysis::function_report& report, std::size_t most) {
  if (report.unreturned.empty()) return "";
  table rows{{"calls", "at least", "function"}};
  for (const analysis::unreturned_call& each : first_of(report.unreturned, most))
    rows.push_back({count_text(each.count), duration_text(each.at_least_ns), frame_text(each.function)});
  return "Calls that had not returned, or that an exception ended:\n\n" + figures_text(rows) +
         rest_text(report.unreturned.size(), most, "more function", "--json lists all") + '\n';
}

std::string place_text(const analysis::long_turn_function& function, const analysis::sampled_place& place) {
  std::string text =
      place.line.function == function.name ? printable_name(place.line.location) : frame_text(place.line);
  if (!place.library_call.empty()) text += (text.empty() ? "in " : ", in ") + printable_name(place.library_call);
  if (!place.innermost.empty()) text += " > " + printable_name(place.innermost);
  return text.empty() ? "in unknown code" : text;
}

std::string long_turns_text(const analysis::function_report& report, std::size_t most, std::size_t places) {
  if (report.long_turns.empty()) return "";
  table rows{{"time", "asleep", "samples", "function and line"}};
  const auto asleep_text = [](std::uint64_t part, std::uint64_t whole) {
    return part == 0 ? "-" : percent_text(share_of(part, whole));
  };
  bool is_any_biased = false;
  for (const analysis::long_turn_function& each : first_of(report.long_turns, most)) {
    std::uint64_t blocked_ns = 0;
    for (const analysis::long_turn_place& part : each.places) analysis::add_to(blocked_ns, part.blocked_ns);
    std::string name = each.name.empty() ? "(no known function)" : function_text({each.name, ""});
    if (each.is_biased) name += '*';
    is_any_biased |= each.is_biased;
    const bool is_one_place = each.places.size() == 1;
    if (is_one_place) {
      const analysis::sampled_place& place = each.places.front().place;
      name.append(place.line.function == each.name ? " " : " > ").append(place_text(each, place));
    }
    rows.push_back(
        {duration_text(each.time_ns), asleep_text(blocked_ns, each.time_ns), count_text(each.samples), name});
    for (const analysis::long_turn_place& part : first_of(each.places, is_one_place ? 0 : places))
      if (const double share = share_of(part.time_ns, each.time_ns); share >= least_shown_place_share)
        rows.push_back({duration_text(part.time_ns), asleep_text(part.blocked_ns, part.time_ns), "",
                        fmt::format("{:>6} {}", percent_text(share), place_text(each, part.place))});
  }
  return "Where threads kept a worker for long, estimated from samples:\n\n" + figures_text(rows) +
         rest_text(report.long_turns.size(), most, "more function", "--json lists all") +
         (is_any_biased ? "  * Too few of its samples could land in a system call, so it may spend more there.\n"
                        : "") +
         '\n';
}

std::string call_notes_text(const analysis::trace_facts& facts, const analysis::function_report& report) {
  std::string text;
  if (report.understated_calls != 0)
    text += fmt::format("{} began in a gap of the scanner's, and may have been longer than counted.\n",
                        count_text(report.understated_calls, "call"));
  if (report.uncertain_calls != 0)
    text += fmt::format("Left out: {} that began in a gap, and may have been short.\n",
                        count_text(report.uncertain_calls, "call"));
  if (has_unknown_time(report.functions))
    text += "The split is unknown across lost events, and on the threads of ldb::blocking().\n";
  const analysis::coverage& covered = facts.covered;
  if (covered.skipped_ns != 0)
    text += "The recording was sampled. Counts cover all calls; long turns are those of the recorded time alone.\n";
  std::string lost;
  for (const auto& [count, noun] : {std::pair{covered.lost_calls, "call"},
                                    {covered.lost_samples, "sample"},
                                    {covered.lost_kernel_switches, "kernel event"}})
    if (count != 0) lost.append(lost.empty() ? "" : ", ").append(count_text(count, noun));
  if (!lost.empty()) text += "Lost for want of room: " + lost + ". A larger LDB_BUFFER may help.\n";
  for (const std::string& warning : report.warnings) text += printable(warning) + ".\n";
  return text;
}

std::string zone_table_text(std::span<const analysis::zone_figures> zones) {
  table rows{{"count", "total", "self", "p50", "p90", "p99", "p99.9", "max", "zone"}};
  for (const analysis::zone_figures& zone : zones) {
    const analysis::spread& length = zone.length;
    std::vector<std::string>& row = rows.emplace_back(1, count_text(length.count));
    for (const std::uint64_t each :
         {zone.total_ns, zone.self_ns, length.p50_ns, length.p90_ns, length.p99_ns, length.p999_ns, length.max_ns})
      row.push_back(length.count == 0 ? "-" : duration_text(each));
    row.push_back(std::string(2 * zone.depth, ' ') + printable_name(zone.name) +
                  (zone.still_open == 0 ? "" : "  (" + count_text(zone.still_open) + " still open)"));
  }
  return figures_text(rows);
}

std::string without_last_empty_line(std::string text) {
  if (text.ends_with("\n\n")) text.pop_back();
  return text;
}

}  // namespace

std::string resolution_text(const analysis::coverage& covered) {
  if (covered.logs_every_call) return ", every call logged";
  return covered.coarsest_ns() == 0 ? "" : ", calls resolved to " + range_text(covered);
}

std::string functions_text(const analysis::trace_facts& facts, const analysis::function_report& report,
                           const function_view& view) {
  const analysis::coverage& covered = facts.covered;
  std::string text = run_header_text(facts, resolution_text(covered));
  if (covered.has_frames) {
    text += resolution_limit_text(covered) + scanner_text(covered) + kernel_text(facts) + '\n';
    if (report.functions.empty()) {
      text += view.is_selection ? "No call that was counted matches.\n\n" : "No call was long enough to count.\n\n";
    } else {
      text += calls_text(first_of(report.functions, view.rows), view.sites) +
              rest_text(report.functions.size(), view.rows, "more function", "--limit shows more") + '\n';
    }
  } else if (facts.process.workers == 0) {
    text += "Calls are timed in ldb's threads, and this program ran none. See ldbprof zones.\n\n";
  } else {
    text += "This program does not time its calls. To see each function's latency, build it with ldb-c++.\n\n";
  }
  text += unreturned_text(report, view.rows) + long_turns_text(report, view.rows, places_under_function);
  return without_last_empty_line(text + call_notes_text(facts, report));
}

std::string zones_text(const analysis::trace_facts& facts, const analysis::zone_report& report, bool as_tree,
                       std::size_t rows) {
  std::string text = run_header_text(facts, "");
  const std::vector<analysis::zone_figures>& zones = as_tree ? report.tree : report.flat;
  if (zones.empty()) {
    text += "\nNo zone is in this trace. To time a scope, start it with:\n  LDB_ZONE(\"name\");\n\n";
  } else {
    text += fmt::format("Wall time, less {:.1f} ns for each zone and {:.1f} ns for each zone inside it.\n\n",
                        static_cast<double>(facts.process.zone_own_picoseconds) / 1000,
                        static_cast<double>(facts.process.zone_child_picoseconds) / 1000);
    text +=
        zone_table_text(first_of(zones, rows)) + rest_text(zones.size(), rows, "more row", "--limit shows more") + '\n';
  }
  if (std::ranges::any_of(facts.omitted, [](const auto& each) { return each.first.kind == trace::path_kind::zone; }))
    text += "Hot zones were sampled. Counts and totals cover all of them, and so do percentiles, to within 2%.\n";
  if (report.still_open != 0)
    text += fmt::format("Left out: {} still open at the end.\n", count_text(report.still_open, "zone"));
  if (report.discarded + report.unmatched_ends != 0)
    text += fmt::format("Left out: {} open at a loss, and {} without a beginning on the same thread.\n",
                        count_text(report.discarded, "zone"), count_text(report.unmatched_ends, "end"));
  if (facts.covered.lost_zone_edges != 0)
    text += fmt::format("{} of zones did not fit, so counts and totals are too low. A larger LDB_BUFFER may help.\n",
                        count_text(facts.covered.lost_zone_edges, "edge"));
  if (as_tree && report.outside_tree != 0)
    text += fmt::format("Only in the flat view: {} beyond the tree's {} levels or {} rows.\n",
                        count_text(report.outside_tree, "zone"), analysis::zone_report::max_tree_depth,
                        count_text(analysis::zone_report::max_tree_nodes));
  return without_last_empty_line(text);
}

std::string slowest_functions_text(const analysis::coverage& covered, const analysis::function_report& report) {
  std::string text;
  if (!report.functions.empty())
    text = "The slowest functions. " + resolution_limit_text(covered) + '\n' +
           calls_text(first_of(report.functions, rows_in_report), 0) +
           rest_text(report.functions.size(), rows_in_report, "more function", "see ldbprof functions") + '\n';
  return text + long_turns_text(report, turns_in_report, places_in_report);
}

std::string top_zones_text(const analysis::zone_report& report) {
  if (report.flat.empty()) return "";
  return "The zones with the most time:\n\n" + zone_table_text(first_of(report.flat, rows_in_report)) +
         rest_text(report.flat.size(), rows_in_report, "more zone", "see ldbprof zones") + '\n';
}

}  // namespace ldb::exporting
