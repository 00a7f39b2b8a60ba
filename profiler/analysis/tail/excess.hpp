// What the slow requests spent beyond what typical ones of their names do.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "profiler/analysis/tail/delay_pass.hpp"
#include "profiler/analysis/tail/place_names.hpp"

namespace ldb::analysis {

struct debt {
  charge on;
  std::uint64_t delay_ns = 0;
  std::size_t row = 0;  // of the requests that were delayed
};

// In an order that depends only on the charges.
std::vector<debt> debts_of(const account& charges, std::size_t row);

std::uint64_t mean_ns(const tally& some);  // zero of none

// The code that a typical request of each name runs itself.
class usual_work {
 public:
  struct share {
    double time_ns = 0;
    double unusual_ns = 0;
    double samples = 0;
  };

  usual_work(const ledger& charges, const latency_table& latency, place_names& names);

  // The parts of a stall in which its thread ran code, or held a lock, by their paths.
  std::map<path_id, share> divide(const episode& stall) const;

  // How much of the time at this path, in the stalled turns of such requests, was only their usual work.
  double usual_share(std::size_t row, path_id path) const;

 private:
  std::size_t row_of(const episode& stall) const;

  const latency_table& latency_;
  place_names& names_;
  std::vector<std::map<path_id, double>> typical_ns_;
  std::vector<std::map<path_id, share>> in_stalls_;
};

// A row's sum to the latencies of its slow requests, less that of a typical one for each.
std::vector<debt> excess_of(const ledger& charges, const latency_table& latency, const usual_work& usual,
                            place_names& names);

}  // namespace ldb::analysis
