#include "profiler/analysis/tail/latency.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <string_view>

namespace ldb::analysis {
namespace {

constexpr std::uint64_t least_slow_ns = 100'000;      // below this, a system call or an interrupt makes a request slow
constexpr std::uint64_t usual_margin_ns = 1'000'000;  // keeps the many small hiccups from outweighing a rare stall
constexpr std::uint64_t spreads_to_be_slow = 4;
constexpr double fewest_typical_requests = 16;
constexpr double most_typical_requests = 512;
constexpr double events_for_typical_requests = 200'000;  // that they span, for each name
constexpr std::uint64_t fewest_with_a_tail = 20;
constexpr double least_tail_share = 0.01;
constexpr std::uint64_t outlier_ratio = 3;

constexpr std::uint64_t least_stall_ns = 50'000;  // a turn with a few system calls takes this long
constexpr std::uint64_t usual_stall_ns = 250'000;
constexpr std::uint64_t spreads_to_be_unusual = 16;
constexpr std::uint64_t heavy_request_ratio = 4;

// Ask for rising ranks. It reorders the values.
class rank_finder {
 public:
  explicit rank_finder(durations& values) : values_{values.recorded}, counted_{values.counted} {
    for (const auto& [value, count] : counted_) more_ += count;
    if (more_ != 0) std::ranges::sort(values_);
  }

  std::uint64_t at(std::uint64_t per_mille) {
    if (more_ + values_.size() == 0) return 0;
    const auto rank = static_cast<std::uint64_t>((__uint128_t{more_ + values_.size()} * per_mille + 999) / 1000) - 1;
    if (more_ != 0) return among_all(rank);
    const std::span<std::uint64_t> rest = values_.subspan(done_);
    std::ranges::nth_element(rest, rest.begin() + static_cast<std::ptrdiff_t>(rank - done_));
    done_ = rank;
    return values_[rank];
  }

 private:
  std::uint64_t among_all(std::uint64_t rank) const {
    for (const auto& [value, count] : counted_) {
      const auto lower = static_cast<std::uint64_t>(std::ranges::lower_bound(values_, value) - values_.begin());
      if (rank < lower) break;
      if (rank - lower < count) return value;
      rank -= count;
    }
    return values_[rank];
  }

  std::span<std::uint64_t> values_;
  const std::map<std::uint64_t, std::uint64_t>& counted_;
  std::uint64_t more_ = 0;
  std::size_t done_ = 0;
};

percentiles percentiles_of(durations& values) {
  rank_finder ranks{values};
  return {ranks.at(100), ranks.at(250), ranks.at(500), ranks.at(990), ranks.at(999), ranks.at(1000)};
}

// What the requests beyond the adaptive threshold took more than undisturbed ones.
std::uint64_t tail_ns(const percentiles& latency, const durations& latencies) {
  const std::uint64_t from_ns = adaptive_slow_ns(latency);
  std::uint64_t total_ns = 0;
  latencies.for_each([&](std::uint64_t each, std::uint64_t count) {
    if (each > from_ns) add_to(total_ns, times(count, each - latency.p10_ns));
  });
  return total_ns;
}

// If even the quickest requests mostly lie unread, and no tail stands out, that wait is what there is to explain.
std::uint64_t default_slow_ns(const request_summary& summary, const durations& latencies) {
  const std::uint64_t unqueued_ns = usual_margin_ns + times(2, summary.handler.p50_ns);
  const bool is_saturated =
      summary.count >= fewest_with_a_tail && summary.latency.p10_ns > unqueued_ns &&
      summary.latency.max_ns / outlier_ratio < summary.latency.p50_ns &&
      share_of(tail_ns(summary.latency, latencies), times(summary.count, summary.latency.p50_ns)) < least_tail_share;
  return is_saturated ? unqueued_ns : adaptive_slow_ns(summary.latency);
}

}  // namespace

// The tenth percentile stands for an undisturbed request. The median would not: a stall may hit most of them.
std::uint64_t adaptive_slow_ns(const percentiles& latency) noexcept {
  const std::uint64_t base_ns = latency.p10_ns;
  const std::uint64_t beyond_spread =
      base_ns + std::clamp(times(spreads_to_be_slow, latency.p50_ns - base_ns), base_ns / 2, base_ns);
  const std::uint64_t above_noise = std::min(base_ns + usual_margin_ns, latency.max_ns / 2);
  return std::max({least_slow_ns, beyond_spread, above_noise});
}

latency_table::latency_table(const request_scan& scan, std::optional<std::uint64_t> slow_ns) {
  count_names(scan);
  typical_.resize(rows_.size());
  struct figures {
    durations latencies;
    durations handlers;
  };
  std::vector<figures> all(rows_.size());
  std::vector<durations> long_turns(rows_.size());
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    all[row].latencies.recorded.reserve(rows_[row].count);
    all[row].handlers.recorded.reserve(rows_[row].count);
  }
  scan.finished.for_each([&](const finished_request& request) {
    const std::size_t row = row_of(request.name);
    all[row].latencies.recorded.push_back(request.latency_ns());
    all[row].handlers.recorded.push_back(request.handler_ns);
    if (request.longest_turn_ns != 0) long_turns[row].recorded.push_back(request.longest_turn_ns);
  });
  for (std::size_t row = 0; row < rows_.size(); ++row)
    long_turns[row].counted[0] = rows_[row].count - long_turns[row].recorded.size();
  for (const auto& [path, some] : scan.facts.omitted) {
    const std::size_t row = path.names.size() == 1 ? row_of(path.names.front()) : never;
    if (row == never) continue;
    if (path.kind == trace::path_kind::handler) all[row].handlers.add(some);
    if (path.kind != trace::path_kind::request) continue;
    all[row].latencies.add(some);
    rows_[row].count += some.count;
  }

  for (std::size_t row = 0; row < rows_.size(); ++row) {
    auto [latencies, handlers] = std::move(all[row]);
    request_summary& summary = rows_[row];
    summary.handler = percentiles_of(handlers);
    summary.latency = percentiles_of(latencies);
    summary.slow_ns = slow_ns ? *slow_ns : default_slow_ns(summary, latencies);
    latencies.for_each([&](std::uint64_t latency, std::uint64_t count) {
      if (latency <= summary.slow_ns) return;
      summary.slow_count += count;
      add_to(summary.slow_total_ns, times(count, latency));
    });
    const std::uint64_t duration_ns = scan.facts.duration_ns();
    choose_typical(row, latencies,
                   share_of(scan.facts.events, duration_ns - std::min(duration_ns, scan.facts.covered.skipped_ns)));
  }
  choose_limits(long_turns);
}

void latency_table::count_names(const request_scan& scan) {
  const std::vector<std::string>& names = scan.facts.defined.names;
  row_of_id_.assign(names.size(), never);
  std::map<std::string_view, std::size_t> row_of_text;
  const auto add = [&](std::size_t id, std::uint64_t count) {
    const std::size_t row = row_of_id_[id] = row_of_text.try_emplace(names[id], rows_.size()).first->second;
    if (row == rows_.size()) rows_.emplace_back().name = names[id];
    rows_[row].count += count;
  };
  for (std::size_t id = 0; id < scan.counts.size(); ++id)
    if (scan.counts[id] != 0) add(id, scan.counts[id]);
  for (const auto& [path, some] : scan.facts.omitted)
    if (path.kind == trace::path_kind::request && path.names.size() == 1 && some.count != 0) add(path.names.front(), 0);
}

// The middle half of those that are not slow. Under a threshold that nearly all requests pass, the ordinary ones are
// slow too. If a tail stands out from them, that is still what is to be explained; if not, all of their time is.
void latency_table::choose_typical(std::size_t row, durations& latencies, double events_per_ns) {
  request_summary& summary = rows_[row];
  std::uint64_t limit_ns = summary.slow_ns;
  if (summary.latency.p10_ns > limit_ns && summary.count >= fewest_with_a_tail) {
    summary.is_typical_slow = share_of(tail_ns(summary.latency, latencies), summary.slow_total_ns) >= least_tail_share;
    if (summary.is_typical_slow) limit_ns = adaptive_slow_ns(summary.latency);
  }
  std::erase_if(latencies.recorded, [&](std::uint64_t latency) { return latency > limit_ns; });
  if (latencies.recorded.empty()) return;
  latencies.counted.clear();
  rank_finder ranks{latencies};
  band& middle = typical_[row] = {ranks.at(250), ranks.at(750)};
  const auto count = std::ranges::count_if(latencies.recorded, [&](std::uint64_t latency) {
    return latency >= middle.least_ns && latency <= middle.most_ns;
  });
  const double events_in_one = events_per_ns * static_cast<double>(middle.most_ns) + 1;
  const double wanted =
      std::clamp(events_for_typical_requests / events_in_one, fewest_typical_requests, most_typical_requests);
  middle.stride = static_cast<std::uint64_t>(std::max(std::lround(static_cast<double>(count) / wanted), 1L));
}

bool latency_table::is_typical(const finished_request& request) const noexcept {
  const band& middle = typical_[row_of(request.name)];
  return request.latency_ns() >= middle.least_ns && request.latency_ns() <= middle.most_ns &&
         hash_of({request.id, request.begin}) % middle.stride == 0;
}

void latency_table::choose_limits(std::vector<durations>& long_turns) {
  const auto worst = std::ranges::max_element(rows_, {}, &request_summary::slow_total_ns);
  limits_.least_ns = std::clamp(worst == rows_.end() ? never : worst->slow_ns / 2, least_stall_ns, usual_stall_ns);

  std::vector<std::uint64_t> unusual_ns(rows_.size());
  std::map<std::uint64_t, std::uint64_t> requests_by_usual_turn;
  std::uint64_t requests = 0;
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    const std::uint64_t count = rows_[row].count;
    rank_finder ranks{long_turns[row]};
    const std::uint64_t usual_ns = unusual_ns[row] = ranks.at(100);
    add_to(unusual_ns[row],
           std::max({limits_.least_ns, usual_ns / 2, times(spreads_to_be_unusual, ranks.at(250) - usual_ns)}));
    requests_by_usual_turn[usual_ns] += count;
    requests += count;
  }

  for (const std::size_t row : row_of_id_)
    limits_.unusual_ns.push_back(row == never ? limits_.least_ns : unusual_ns[row]);
  std::uint64_t lighter = 0;
  for (const auto& [usual_ns, count] : requests_by_usual_turn) {
    limits_.heavy_ns = std::max(limits_.least_ns, times(heavy_request_ratio, usual_ns));
    if ((lighter += count) >= requests / 10) break;
  }
}

}  // namespace ldb::analysis
