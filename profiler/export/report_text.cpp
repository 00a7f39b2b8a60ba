#include "profiler/export/report_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <vector>

#include "profiler/export/cause_text.hpp"
#include "profiler/export/decision_text.hpp"
#include "profiler/export/detail_text.hpp"
#include "profiler/export/table.hpp"

namespace ldb::exporting {
namespace {

using analysis::share_of;

constexpr std::size_t max_request_names = 6;
constexpr std::size_t max_causes = 5;
constexpr std::size_t max_parts = 4;
constexpr std::size_t max_blocking_points = 8;
constexpr std::uint64_t least_notable_ns = 1'000'000;
constexpr std::uint64_t most_chance_requests = 10;
constexpr double least_shown_share = 0.005;
constexpr double least_advised_share = 0.1;

std::string request_name(const analysis::request_summary& request) {
  return request.name.empty() ? "(unnamed)" : printable_name(request.name);
}

std::string percentiles_text(const analysis::report& report) {
  std::vector<std::vector<std::string>> rows;
  for (const analysis::request_summary& each : first_of(report.requests, max_request_names))
    rows.push_back({request_name(each), "p50 " + duration_text(each.latency.p50_ns),
                    "p99 " + duration_text(each.latency.p99_ns), "p99.9 " + duration_text(each.latency.p999_ns),
                    "max " + duration_text(each.latency.max_ns),
                    "(in the handler alone: p99.9 " + duration_text(each.handler.p999_ns) + ")"});
  std::string text = table_text(rows);
  if (report.requests.size() > rows.size())
    text += fmt::format("and {}; --json lists all\n", count_text(report.requests.size() - rows.size(), "more name"));
  return text;
}

std::string causes_text(const analysis::report& report, style look) {
  std::string text = report.causes.empty() ? "" : "\n";
  std::set<std::string_view> advised;
  std::size_t shown = 0;
  std::uint64_t rest_ns = report.delay_ns;
  for (const analysis::cause& cause : first_of(report.causes, max_causes)) {
    const double share = share_of(cause.delay_ns, report.delay_ns);
    if (share < least_shown_share && shown > 0) break;
    ++shown;
    rest_ns -= std::min(rest_ns, cause.delay_ns);

    // A small cause gets one line, and the screen goes to those that matter.
    const bool matters = share >= least_advised_share || shown == 1;
    const std::string headline = cause_headline(cause);
    const bool is_vague = !cause.has_culprit() && !matters;
    text += fmt::format("{:>4}  {}\n", percent_text(share),
                        shown == 1 ? look.culprit(headline)
                        : is_vague ? cause_name(cause) + ": " + part_text(cause.parts.front())
                                   : headline);
    if (!matters) continue;
    for (const analysis::cause_part& part : first_of(cause.parts, shown == 1 ? max_parts : 2)) {
      const double part_share = share_of(part.delay_ns, report.delay_ns);
      if (part_share < least_shown_share && &part != &cause.parts.front()) break;
      text += fmt::format("       {:>4}  {}\n", percent_text(part_share), part_text(part));
    }
    if (const std::string callers = callers_text(cause); !callers.empty() && shown == 1)
      text += fmt::format("      {}\n", callers);
    if (const std::string callees = callees_text(cause); !callees.empty() && shown <= 2)
      text += fmt::format("      {}\n", callees);
    if (const std::string_view step = next_step(cause); advised.insert(step).second)
      text += fmt::format("      {}\n", look.advice(step));
  }
  if (shown < report.causes.size())
    text += fmt::format("{:>4}  {}; --json lists all\n", percent_text(share_of(rest_ns, report.delay_ns)),
                        count_text(report.causes.size() - shown, "smaller cause"));
  return text;
}

std::string requests_text(const analysis::report& report, std::string_view trace, style look) {
  std::string text = percentiles_text(report) + '\n' + threshold_text(report) + causes_text(report, look);
  if (const std::string zones = top_zones_text(report.zones); !zones.empty())
    text += '\n' + zones.substr(0, zones.size() - 1);
  if (report.slowest && !report.causes.empty())
    text += fmt::format("\nSlowest: ldbprof explain {} --request {}   ({})\n", trace, report.slowest->id,
                        duration_text(report.slowest->latency_ns()));
  return text;
}

std::string without_requests_text(const analysis::report& report) {
  std::string text;
  if (!report.blocking_points.empty()) {
    std::vector<std::vector<std::string>> rows{{"  waited", "times", "then ran", "in", "at"}};
    for (const analysis::blocking_graph::node& node : first_of(report.blocking_points, max_blocking_points)) {
      std::string place;
      for (const std::size_t depth : node.telling_frames)
        place.append(place.empty() ? "" : ", from ").append(frame_text(node.site.frames[depth]));
      rows.push_back({"  " + duration_text(node.wait_ns), count_text(node.count), duration_text(node.cpu_ns),
                      std::string{trace::to_string(node.why)}, place.empty() ? "(none of the program's code)" : place});
    }
    text = "Where threads blocked the longest:\n\n" + table_text(rows) + '\n';
  }
  return text + slowest_functions_text(report.covered, report.functions) + top_zones_text(report.zones) +
         "No request finished in this trace. To learn why slow ones are slow, tag each in its handler:\n"
         "  ldb::request request{\"name\"};\n";
}

}  // namespace

std::string header_text(const analysis::report& report) {
  std::uint64_t requests = 0;
  for (const analysis::request_summary& each : report.requests) requests += each.count;
  std::string losses = report.has_loss ? "some events lost" : "no events lost";
  if (report.lost_events != 0) losses = count_text(report.lost_events, "event") + " lost";
  return fmt::format("{}   {}, {}, {}, {}{}{}\n", printable_name(report.process.program),
                     duration_text(report.duration_ns), count_text(report.process.workers, "worker"),
                     count_text(requests, "request"), losses, resolution_text(report.covered),
                     report.truncated ? ", cut short" : "");
}

std::string threshold_text(const analysis::report& report) {
  std::uint64_t slow = 0;
  std::uint64_t least_ns = analysis::never;
  std::uint64_t most_ns = 0;
  for (const analysis::request_summary& each : report.requests) {
    if (each.slow_count == 0) continue;
    slow += each.slow_count;
    least_ns = std::min(least_ns, each.slow_ns);
    most_ns = std::max(most_ns, each.slow_ns);
  }
  if (slow == 0 && report.slow_ns) return fmt::format("No request took over {}.\n", duration_text(*report.slow_ns));
  if (slow == 0) return "No request was much slower than the others of its name. To set a threshold, use --slow.\n";

  std::string threshold = duration_text(least_ns);
  if (threshold != duration_text(most_ns)) threshold += " to " + duration_text(most_ns) + ", depending on their name";
  const bool is_compared = std::ranges::any_of(report.requests, [](const analysis::request_summary& each) {
    return each.slow_count != 0 && each.typical_count != 0;
  });
  return fmt::format("{} took over {}. {} delay{}:\n", count_text(slow, "request"), threshold,
                     slow == 1 ? "Its" : "Their", is_compared ? " beyond a typical request" : "");
}

std::string notes_text(const analysis::report& report) {
  std::string text;
  if (report.process.mode == "flight")
    text += fmt::format(
        "This dump begins {} into the flight recording. Of the time before, it has what was still going on.\n",
        duration_text(report.covered.start_time));
  if (report.covered.skipped_ns != 0)
    text += fmt::format(
        "{} of the time was only counted. Requests and percentiles cover it, and the causes' shares are scaled up to "
        "it.\n"
        "How often a cause struck, and each single request that is shown, are from the rest.\n",
        percent_text(share_of(report.covered.skipped_ns, report.duration_ns)));
  if (report.truncated) text += "The trace was cut short. This report covers it up to its last whole block.\n";
  if (report.has_loss) text += "Time near lost events is unexplained. A larger LDB_BUFFER avoids losses.\n";
  if (report.covered.lost_zone_edges != 0 || (report.covered.lost_calls != 0 && report.requests.empty()))
    text += "Some zones or calls did not fit, so their counts are too low. A larger LDB_BUFFER may help.\n";
  for (const analysis::request_summary& each : first_of(report.requests, max_request_names))
    if (each.is_typical_slow)
      text += fmt::format(
          "Even a typical {} takes {}. Its own work is not counted as delay; ldbprof functions shows that.\n",
          request_name(each), duration_text(each.typical_ns));
  const auto queued = std::ranges::find_if(report.requests, [](const analysis::request_summary& each) {
    return each.typical_queue_ns >= std::max(least_notable_ns, each.typical_ns / 2);
  });
  if (queued != report.requests.end())
    text +=
        fmt::format("The server is overloaded: a typical {} spends {} of its {} behind other requests.\n",
                    request_name(*queued), duration_text(queued->typical_queue_ns), duration_text(queued->typical_ns));
  std::uint64_t slow = 0;
  for (const analysis::request_summary& each : report.requests) slow += each.slow_count;
  if (!report.causes.empty() && slow <= most_chance_requests && report.slowest &&
      report.slowest->latency_ns() < least_notable_ns)
    text += "So few slow requests, and all under 1 ms, may be chance. Record for longer before you act on this.\n";
  if (report.incomplete_requests != 0)
    text += fmt::format("Left out: {} whose begin or end is not in the trace.\n",
                        count_text(report.incomplete_requests, "request"));
  for (const std::string& warning : report.warnings) text += printable(warning) + ".\n";
  return text.empty() ? text : '\n' + text;
}

std::string report_text(const analysis::report& report, std::string_view trace, style look) {
  const std::string body =
      report.requests.empty() ? '\n' + without_requests_text(report) : requests_text(report, trace, look);
  const std::string decisions = decisions_text(report.decisions);
  return header_text(report) + body + (decisions.empty() ? "" : '\n' + decisions) + notes_text(report);
}

}  // namespace ldb::exporting
