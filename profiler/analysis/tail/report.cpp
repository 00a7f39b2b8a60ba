#include "profiler/analysis/tail/report.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "profiler/analysis/ranking.hpp"
#include "profiler/analysis/tail/cause_gatherer.hpp"

namespace ldb::analysis {
namespace {

void add_warnings(const std::vector<std::string>& warnings, report& result) {
  for (const std::string& warning : warnings)
    if (std::ranges::find(result.warnings, warning) == result.warnings.end()) result.warnings.push_back(warning);
}

void describe_without_requests(std::istream& input, symbolizer& symbols, report& result) {
  result.blocking_points = result.graph.graph.nodes;
  std::erase_if(result.blocking_points, [](const blocking_graph::node& node) {
    return node.count == 0 || node.why == trace::reason::start || node.why == trace::reason::exit;
  });
  rank_by(result.blocking_points, &blocking_graph::node::wait_ns);
  trace_facts facts;
  result.functions = build_function_report(input, symbols, facts);
  add_warnings(result.graph.graph.warnings, result);
  add_warnings(result.functions.warnings, result);
}

// The sample is spread evenly over the slow requests' time, so that each cause gets its share of it.
std::vector<finished_request> choose_timelines(const request_scan& scan, const latency_table& latency,
                                               const report_options& options) {
  if (options.slowest_timelines == 0 && options.sampled_timelines == 0 && !options.timeline_of) return {};
  const auto is_slower = [](const finished_request& left, const finished_request& right) {
    return std::pair{left.latency_ns(), right.id} > std::pair{right.latency_ns(), left.id};
  };
  std::uint64_t slow_total_ns = 0;
  for (const request_summary& each : latency.rows()) add_to(slow_total_ns, each.slow_total_ns);
  const std::uint64_t stride_ns = slow_total_ns / (options.sampled_timelines + 1) + 1;

  std::vector<finished_request> slowest;  // a heap, with the fastest on top
  std::vector<finished_request> chosen;
  std::uint64_t passed_ns = 0;
  scan.finished.for_each([&](const finished_request& request) {
    if (request.id == options.timeline_of) chosen.push_back(request);
    if (options.sampled_timelines > 0 && latency.is_slow(request)) {
      const std::uint64_t earlier = passed_ns / stride_ns;
      add_to(passed_ns, times(request.weight, request.latency_ns()));
      if (passed_ns / stride_ns > earlier) chosen.push_back(request);
    }
    if (slowest.size() == options.slowest_timelines && (slowest.empty() || !is_slower(request, slowest.front())))
      return;
    slowest.push_back(request);
    std::ranges::push_heap(slowest, is_slower);
    if (slowest.size() <= options.slowest_timelines) return;
    std::ranges::pop_heap(slowest, is_slower);
    slowest.pop_back();
  });
  chosen.insert(chosen.end(), slowest.begin(), slowest.end());
  std::ranges::sort(chosen, is_slower);
  chosen.erase(std::ranges::unique(chosen, {}, &finished_request::id).begin(), chosen.end());
  return chosen;
}

std::vector<delay_stack> stacks_of(const std::vector<debt>& excess, const std::vector<cause>& causes,
                                   const latency_table& latency, cause_gatherer& gatherer) {
  std::map<std::size_t, std::size_t> cause_of_key;
  for (const cause& each : causes) cause_of_key.emplace(each.key, cause_of_key.size());
  std::map<std::tuple<std::size_t, std::size_t, std::size_t, call_site, std::string, std::string>, std::uint64_t> sums;
  for (const debt& each : excess) {
    const std::size_t index = cause_of_key.at(gatherer.key_of(each.on));
    const std::vector<cause_part>& parts = causes[index].parts;
    const cause_part wanted = gatherer.part_of(each.on);
    const auto part = std::ranges::find_if(parts, [&](const cause_part& known) { return is_same_part(known, wanted); });
    const named_place& place = gatherer.names()[each.on.who.place];
    add_to(sums[{index, part - parts.begin(), each.row, place.site, place.library_call, place.innermost}],
           each.delay_ns);
  }
  std::vector<delay_stack> stacks;
  stacks.reserve(sums.size());
  for (const auto& [key, delay_ns] : sums) {
    const auto& [index, part, row, code, library_call, innermost] = key;
    stacks.push_back({index, part, latency.rows()[row].name, code, library_call, innermost, delay_ns});
  }
  rank_by(stacks, &delay_stack::delay_ns);
  return stacks;
}

void weigh_graph(const std::vector<debt>& excess, place_names& names, delay_graph& weighted) {
  const blocking_graph& graph = weighted.graph;
  std::map<std::pair<trace::reason, call_site>, std::size_t> nodes;
  for (const blocking_graph::node& node : graph.nodes) nodes.try_emplace({node.why, node.site}, nodes.size());
  std::map<std::pair<std::size_t, std::size_t>, std::size_t> edges;
  for (const blocking_graph::edge& edge : graph.edges) edges.try_emplace({edge.from, edge.to}, edges.size());
  const auto node_at = [&](trace::graph_node point) {
    const auto found = nodes.find({point.why, names.site_of(point.site)});
    return found != nodes.end() ? found->second : never;
  };

  for (const debt& each : excess) {
    if (const std::size_t node = node_at(each.on.way.victim); node != never)
      add_to(weighted.suffered_ns[node], each.delay_ns);
    const std::size_t from = node_at(each.on.who.from);
    if (from == never) continue;
    if (each.on.who.waited_in != trace::reason::none) {
      add_to(weighted.waited_ns[from], each.delay_ns);
    } else if (const auto edge = edges.find({from, node_at(each.on.who.to)}); edge != edges.end()) {
      add_to(weighted.ran_ns[edge->second], each.delay_ns);
    }
  }
}

void explain_requests(const ledger& charges, const request_scan& scan, const latency_table& latency,
                      const sample_namer& namer, bool with_pictures, report& result) {
  place_names names{charges.places, scan.samples, namer};
  const usual_work usual{charges, latency, names};
  const std::vector<debt> excess = excess_of(charges, latency, usual, names);
  for (std::size_t row = 0; row < charges.rows.size(); ++row) {
    result.requests[row].typical_count = charges.rows[row].typical.requests;
    result.requests[row].typical_ns = mean_ns(charges.rows[row].typical);
    for (const auto& [on, time_ns] : charges.rows[row].typical.charges)
      if (on.what == activity::behind_turns || on.what == activity::behind_requests)
        add_to(result.requests[row].typical_queue_ns,
               time_ns / std::max<std::uint64_t>(charges.rows[row].typical.requests, 1));
  }
  for (const debt& each : excess) {
    add_to(result.requests[each.row].delay_ns, each.delay_ns);
    add_to(result.delay_ns, each.delay_ns);
  }
  const folding folds{excess, charges.stalls, usual, names};
  cause_gatherer gatherer{names, folds};
  result.causes = gatherer.gather(excess);
  gatherer.count_stalls(charges.stalls, result.causes);

  for (const followed_request& each : charges.followed) {
    timeline& added = result.timelines.emplace_back(build_timeline(each, gatherer));
    added.typical_ns = result.requests[latency.row_of(each.request.name)].typical_ns;
    added.is_slow = latency.is_slow(each.request);
  }
  if (!with_pictures) return;
  result.stacks = stacks_of(excess, result.causes, latency, gatherer);
  weigh_graph(excess, names, result.graph);
}

}  // namespace

report build_report(std::istream& input, symbolizer& symbols, const report_options& options) {
  zone_counter zones;
  unwinder stacks;
  request_scan scan = scan_requests(input, stacks, zones.hooks());
  const trace_facts& facts = scan.facts;

  report result;
  result.process = facts.process;
  result.duration_ns = facts.duration_ns();
  result.events = facts.events;
  result.lost_events = facts.lost_events;
  result.has_loss = facts.has_loss;
  result.truncated = facts.truncated;
  result.covered = facts.covered;
  result.zones = zones.finish(facts);
  result.decisions = name_decisions(facts, symbols);
  result.incomplete_requests = scan.incomplete;
  result.slowest = scan.slowest;
  result.slow_ns = options.slow_ns;
  if (!result.slow_ns && facts.process.slow_ns != 0) result.slow_ns = facts.process.slow_ns;

  const latency_table latency{scan, result.slow_ns};
  result.requests = latency.rows();
  if (options.with_pictures || result.requests.empty()) {
    delay_graph& weighted = result.graph;
    weighted.graph = build_blocking_graph(input, symbols);
    weighted.suffered_ns = weighted.waited_ns = std::vector<std::uint64_t>(weighted.graph.nodes.size());
    weighted.ran_ns.resize(weighted.graph.edges.size());
    result.charts = chart_latency(scan, latency);
  }
  if (result.requests.empty()) describe_without_requests(input, symbols, result);

  const std::vector<finished_request> to_follow = choose_timelines(scan, latency, options);
  if (!to_follow.empty() || std::ranges::any_of(result.requests, &request_summary::slow_count)) {
    // A sample that could not be unwound into the program says less than its neighbours do.
    site_resolver sites{facts.defined, symbols};
    scan.samples.drop_if([&](const trace::chain& frames) { return sites.resolve(frames).frames.empty(); });
    const ledger charges =
        divide_delay(input, scan, latency, to_follow, options.window_events.value_or(default_window_events));

    explain_requests(charges, scan, latency, {facts.defined, sites, symbols, stacks}, options.with_pictures, result);
    add_warnings(sites.warnings(), result);
  }
  std::ranges::sort(result.requests, [](const request_summary& left, const request_summary& right) {
    return std::tie(right.delay_ns, right.count, left.name) < std::tie(left.delay_ns, left.count, right.name);
  });
  return result;
}

}  // namespace ldb::analysis
