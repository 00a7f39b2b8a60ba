// Counts what an adaptive recording leaves out, so that the analysis can put it back into its figures.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "profiler/recorder/adaptive/path_table.hpp"

namespace ldb::detail {

class omission_log {
 public:
  void add(path_index path, std::uint64_t duration_ns) {
    tally& into = tallies_[path];
    if (into.counts_by_step.empty()) touched_.push_back(path);
    const std::uint32_t step = trace::step_of(duration_ns);
    if (step >= into.counts_by_step.size()) into.counts_by_step.resize(step + std::size_t{1});
    ++into.counts_by_step[step];
    into.total_ns += duration_ns;
  }

  // Those since the last call.
  trace::omissions take(const path_table& paths) {
    trace::omissions all;
    for (const path_index path : std::exchange(touched_, {})) {
      const tally counted = std::exchange(tallies_[path], {});
      trace::omission& into = all[paths.describe(path)];
      into.total_ns = counted.total_ns;
      for (std::uint32_t step = 0; step < counted.counts_by_step.size(); ++step) {
        if (counted.counts_by_step[step] == 0) continue;
        into.count += into.counts_by_step[step] = counted.counts_by_step[step];
      }
    }
    return all;
  }

 private:
  struct tally {
    std::vector<std::uint32_t> counts_by_step;
    std::uint64_t total_ns = 0;
  };

  per_path<tally> tallies_;
  std::vector<path_index> touched_;
};

}  // namespace ldb::detail
