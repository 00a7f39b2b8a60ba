// What the stalls that delayed slow requests consisted of. That says how often a cause struck, which function held its
// time, and whom to charge for the queue that it left.
#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "profiler/analysis/tail/code_reader.hpp"

namespace ldb::analysis {

// Each stands for `stride` stalls.
struct episode_sample {
  std::vector<episode> episodes;
  std::uint64_t stride = 1;
};

class episode_log {
 public:
  // Reads as much of the stall as the history has, unless it was read before. The result lasts until retire().
  const episode& study(const stall& cause, bool delayed_slow_request, const replay& history, code_reader& code,
                       const std::vector<span_set::span>& stops);

  // No request from `time` on depends on what ended long before it.
  void retire(std::uint64_t time);

  episode_sample finish();

 private:
  struct open_episode {
    episode content;
    flat_map<charge, std::size_t> part_of;
    std::uint64_t read_until = 0;
    bool delayed_slow_request = false;

    void add(const charge& on, std::uint64_t time_ns, bool is_sampled);
  };

  std::map<std::tuple<std::uint64_t, trace::thread_id, activity>, open_episode> open_;  // by their starts
  episode_sample done_;
  std::uint64_t retired_ = 0;
};

}  // namespace ldb::analysis
