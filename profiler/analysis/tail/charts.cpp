#include "profiler/analysis/tail/charts.hpp"

#include <algorithm>
#include <bit>

namespace ldb::analysis {
namespace {

constexpr std::uint64_t most_periods = 400;
constexpr unsigned bar_bits = 2;

std::size_t bar_of(std::uint64_t latency_ns) {
  const auto shift = static_cast<unsigned>(std::bit_width(latency_ns >> (bar_bits + 1)));
  return (std::size_t{shift} << bar_bits) + (latency_ns >> shift);
}

std::uint64_t start_of_bar(std::size_t bar) {
  const std::size_t shift = std::max<std::size_t>(bar >> bar_bits, 1) - 1;
  return (bar - (shift << bar_bits)) << shift;
}

}  // namespace

latency_charts chart_latency(const request_scan& scan, const latency_table& latency) {
  latency_charts charts{.start = never, .periods = {}, .histogram = {}};
  std::uint64_t last = 0;
  scan.finished.for_each([&](const finished_request& request) {
    charts.start = std::min(charts.start, request.recorded_arrival());
    last = std::max(last, request.recorded_arrival());
  });
  if (charts.start == never) return {};
  charts.period_ns = (last - charts.start) / most_periods + 1;

  std::vector<distribution> periods((last - charts.start) / charts.period_ns + 1);
  std::vector<latency_charts::bar>& bars = charts.histogram;
  const auto add_to_bar = [&](trace::name_id name, std::uint64_t latency_ns, std::uint64_t count) {
    const std::size_t bar = bar_of(latency_ns);
    while (bars.size() <= bar) bars.push_back({start_of_bar(bars.size()), start_of_bar(bars.size() + 1)});
    bars[bar].count += count;
    if (latency_ns > latency.rows()[latency.row_of(name)].slow_ns) bars[bar].slow_count += count;
  };
  scan.finished.for_each([&](const finished_request& request) {
    periods[(request.recorded_arrival() - charts.start) / charts.period_ns].add(request.latency_ns(), request.weight);
    add_to_bar(request.name, request.latency_ns(), 1);
  });
  for (const auto& [path, some] : scan.facts.omitted)
    if (path.kind == trace::path_kind::request && path.names.size() == 1)
      for (const auto& [step, count] : some.counts_by_step)
        add_to_bar(path.names.front(), trace::middle_of_step(step), count);
  for (distribution& each : periods) charts.periods.push_back(each.summary());
  bars.erase(bars.begin(), std::ranges::find_if(bars, &latency_charts::bar::count));
  return charts;
}

}  // namespace ldb::analysis
