// The distribution of each request name, and what counts as slow for it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "profiler/analysis/request_scan.hpp"

namespace ldb::analysis {

// By nearest rank.
struct percentiles {
  std::uint64_t p10_ns = 0;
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
};

struct latency_table {
  std::vector<request_summary> requests;  // the name with the most time in slow requests first
  std::vector<std::uint64_t> slow_ns;     // by name id
  std::uint64_t usual_running_ns = 0;     // the tenth percentile, over all names
};

// The threshold for a name when none is given.
std::uint64_t adaptive_slow_ns(const percentiles& latency) noexcept;

latency_table summarize_latency(const request_scan& scan, std::optional<std::uint64_t> slow_ns);

}  // namespace ldb::analysis
