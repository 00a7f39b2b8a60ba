#include "profiler/analysis/report.hpp"

#include <algorithm>
#include <utility>

#include "profiler/analysis/ranking.hpp"

namespace ldb::analysis {
namespace {

void list_blocking_points(blocking_graph graph, report& result) {
  std::erase_if(graph.nodes, [](const blocking_graph::node& node) {
    return node.count == 0 || node.why == trace::reason::start || node.why == trace::reason::exit;
  });
  rank_by(graph.nodes, &blocking_graph::node::wait_ns);
  result.blocking_points = std::move(graph.nodes);
  result.warnings = std::move(graph.warnings);
}

void list_functions(std::istream& input, symbolizer& symbols, report& result) {
  trace_facts facts;
  result.functions = build_function_report(input, symbols, facts);
  for (const std::string& warning : result.functions.warnings)
    if (std::ranges::find(result.warnings, warning) == result.warnings.end()) result.warnings.push_back(warning);
}

}  // namespace

report build_report(std::istream& input, symbolizer& symbols, const report_options& options) {
  zone_counter zones;
  const request_scan scan = scan_requests(input, zones.hooks());
  const trace_facts& facts = scan.facts;

  report result;
  result.process = facts.process;
  result.duration_ns = facts.end_time;
  result.events = facts.events;
  result.lost_events = facts.lost_events;
  result.has_loss = facts.has_loss;
  result.truncated = facts.truncated;
  result.covered = facts.covered;
  result.zones = zones.finish();
  result.incomplete_requests = scan.incomplete;
  result.slow_ns = options.slow_ns;
  if (!result.slow_ns && facts.process.slow_ns != 0) result.slow_ns = facts.process.slow_ns;

  const latency_table latency = summarize_latency(scan, result.slow_ns);
  result.requests = latency.requests;
  for (const request_summary& each : result.requests) add_to(result.delay_ns, each.slow_total_ns);

  if (result.requests.empty()) {
    list_blocking_points(build_blocking_graph(input, symbols), result);
    list_functions(input, symbols, result);
  } else if (result.delay_ns > 0) {
    site_resolver sites{facts.defined, symbols};
    result.causes =
        gather_causes(divide_delay(input, scan, latency, options.window_events), facts.defined.names, sites);
    result.warnings = sites.warnings();
  }
  return result;
}

}  // namespace ldb::analysis
