// The distribution of each request name: what counts as slow for it, and what as typical.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "profiler/analysis/tail/history.hpp"
#include "profiler/analysis/tail/request_scan.hpp"

namespace ldb::analysis {

// By nearest rank.
struct percentiles {
  std::uint64_t p10_ns = 0;
  std::uint64_t p25_ns = 0;
  std::uint64_t p50_ns = 0;
  std::uint64_t p99_ns = 0;
  std::uint64_t p999_ns = 0;
  std::uint64_t max_ns = 0;
};

struct request_summary {
  std::string name;
  std::uint64_t count = 0;
  percentiles latency;  // from arrival
  percentiles handler;  // from request_begin
  std::uint64_t slow_ns = 0;
  std::uint64_t slow_count = 0;  // of those that took longer than that
  std::uint64_t slow_total_ns = 0;

  // The slow ones are compared with a sample of the ordinary ones, if there are any. If those are slow too, only their
  // own work is taken for granted, and not their waits for others.
  bool is_typical_slow = false;

  // Known once their time has been divided.
  std::uint64_t typical_count = 0;
  std::uint64_t typical_ns = 0;        // their mean
  std::uint64_t typical_queue_ns = 0;  // the part of that behind other requests
  std::uint64_t delay_ns = 0;          // what the slow ones took beyond that
};

// Durations of one name: those of the requests in the trace, and those that an adaptive recording only counted.
struct durations {
  std::vector<std::uint64_t> recorded{};
  std::map<std::uint64_t, std::uint64_t> counted{};

  void add(const trace::omission& some) {
    for (const auto& [step, count] : some.counts_by_step) counted[trace::middle_of_step(step)] += count;
  }

  template <typename Visit>
  void for_each(Visit visit) const {
    for (const std::uint64_t each : recorded) visit(each, 1);
    for (const auto& [value, count] : counted) visit(value, count);
  }
};

class latency_table {
 public:
  latency_table(const request_scan& scan, std::optional<std::uint64_t> slow_ns);

  // A name has one row, whichever ids stand for it.
  const std::vector<request_summary>& rows() const noexcept { return rows_; }
  std::size_t row_of(trace::name_id name) const noexcept { return row_of_id_[name]; }  // out of range if it has none

  bool is_slow(const finished_request& request) const noexcept {
    return request.latency_ns() > rows_[row_of(request.name)].slow_ns;
  }
  bool is_typical(const finished_request& request) const noexcept;

  const stall_limits& limits() const noexcept { return limits_; }

 private:
  // One in `stride` of the requests whose latencies lie in it.
  struct band {
    std::uint64_t least_ns = never;
    std::uint64_t most_ns = 0;
    std::uint64_t stride = 1;
  };

  void count_names(const request_scan& scan);
  void choose_typical(std::size_t row, durations& latencies, double events_per_ns);
  void choose_limits(std::vector<durations>& long_turns);

  std::vector<request_summary> rows_;
  std::vector<std::size_t> row_of_id_;
  std::vector<band> typical_;
  stall_limits limits_;
};

// The threshold for a name when none is given.
std::uint64_t adaptive_slow_ns(const percentiles& latency) noexcept;

}  // namespace ldb::analysis
