#include "profiler/analysis/latency.hpp"

#include <algorithm>
#include <map>
#include <string_view>
#include <tuple>

namespace ldb::analysis {
namespace {

constexpr std::uint64_t least_slow_ns = 100'000;      // below this, a system call or an interrupt makes a request slow
constexpr std::uint64_t usual_margin_ns = 1'000'000;  // keeps the many small hiccups from outweighing a rare stall

percentiles percentiles_of(std::vector<std::uint64_t>& values) {
  auto sorted_until = values.begin();
  const auto at = [&](std::size_t per_mille) {
    const auto place = values.begin() + static_cast<std::ptrdiff_t>((values.size() * per_mille + 999) / 1000 - 1);
    std::nth_element(sorted_until, place, values.end());
    sorted_until = place;
    return *place;
  };
  return {at(100), at(500), at(990), at(999), at(1000)};
}

}  // namespace

// The tenth percentile stands for an undisturbed request. The median would not: a stall may hit most of them.
std::uint64_t adaptive_slow_ns(const percentiles& latency) noexcept {
  const std::uint64_t above_noise = std::min(latency.p10_ns + usual_margin_ns, latency.max_ns / 2);
  return std::max({least_slow_ns, times(2, latency.p10_ns), above_noise});
}

latency_table summarize_latency(const request_scan& scan, std::optional<std::uint64_t> slow_ns) {
  const std::vector<std::string>& names = scan.facts.defined.names;
  latency_table table;
  std::vector<request_summary>& rows = table.requests;

  // Two ids may stand for the same text.
  constexpr std::size_t no_row = never;
  std::vector<std::size_t> row_of_id(names.size(), no_row);
  std::map<std::string_view, std::size_t> row_of_text;
  std::uint64_t count = 0;
  scan.finished.for_each([&](const finished_request& request) {
    std::size_t& row = row_of_id[request.name];
    if (row == no_row) row = row_of_text.try_emplace(names[request.name], rows.size()).first->second;
    if (row == rows.size()) rows.emplace_back().name = names[request.name];
    ++rows[row].count;
    ++count;
  });
  if (rows.empty()) return table;

  // One figure at a time, so that only eight bytes a request are unpacked at once.
  const auto measure = [&](auto figure, auto use) {
    std::vector<std::vector<std::uint64_t>> values(rows.size());
    for (std::size_t row = 0; row < rows.size(); ++row) values[row].reserve(rows[row].count);
    scan.finished.for_each(
        [&](const finished_request& request) { values[row_of_id[request.name]].push_back(figure(request)); });
    for (std::size_t row = 0; row < rows.size(); ++row) use(rows[row], values[row]);
  };
  measure([](const finished_request& request) { return request.handler_ns; },
          [](request_summary& row, std::vector<std::uint64_t>& values) { row.handler = percentiles_of(values); });
  measure([](const finished_request& request) { return request.latency_ns(); },
          [&](request_summary& row, std::vector<std::uint64_t>& values) {
            row.latency = percentiles_of(values);
            row.slow_ns = slow_ns.value_or(adaptive_slow_ns(row.latency));
            for (const std::uint64_t latency : values) {
              if (latency <= row.slow_ns) continue;
              ++row.slow_count;
              add_to(row.slow_total_ns, latency);
            }
          });

  std::vector<std::uint64_t> running;
  running.reserve(count);
  scan.finished.for_each([&](const finished_request& request) { running.push_back(request.running_ns); });
  table.usual_running_ns = percentiles_of(running).p10_ns;

  for (const std::size_t row : row_of_id) table.slow_ns.push_back(row == no_row ? never : rows[row].slow_ns);
  std::ranges::sort(rows, [](const request_summary& left, const request_summary& right) {
    return std::tie(right.slow_total_ns, right.count, left.name) < std::tie(left.slow_total_ns, left.count, right.name);
  });
  return table;
}

}  // namespace ldb::analysis
