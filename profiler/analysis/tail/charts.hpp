// Latency over time, and its distribution.
#pragma once

#include <cstdint>
#include <vector>

#include "profiler/analysis/distribution.hpp"
#include "profiler/analysis/tail/latency.hpp"

namespace ldb::analysis {

struct latency_charts {
  struct bar {
    std::uint64_t from_ns = 0;
    std::uint64_t to_ns = 0;
    std::uint64_t count = 0;
    std::uint64_t slow_count = 0;
  };

  // Of the requests that arrived in each period, from `start` on.
  std::uint64_t start = 0;
  std::uint64_t period_ns = 0;
  std::vector<spread> periods;

  std::vector<bar> histogram;  // four to a doubling, from the fastest request to the slowest
};

latency_charts chart_latency(const request_scan& scan, const latency_table& latency);

}  // namespace ldb::analysis
