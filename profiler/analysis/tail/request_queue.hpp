// The requests that are to be explained, unpacked as the trace reaches them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "profiler/analysis/tail/latency.hpp"

namespace ldb::analysis {

class request_queue {
 public:
  request_queue(const request_log& log, const latency_table& latency) : latency_{latency} {
    for (const request_log::chunk& each : log.chunks()) chunks_.push_back(&each);
    std::ranges::sort(chunks_, std::greater{}, &request_log::chunk::first_arrival);
  }

  // Those that arrived by `now` and were not dropped, and some that arrive soon after.
  const std::vector<finished_request>& until(std::uint64_t now) {
    for (; !chunks_.empty() && chunks_.back()->first_arrival <= now; chunks_.pop_back())
      chunks_.back()->for_each([&](const finished_request& request) {
        if (request.weight != 0 && (latency_.is_slow(request) || latency_.is_typical(request)))
          unpacked_.push_back(request);
      });
    return unpacked_;
  }

  void drop_ended(std::uint64_t time) {
    std::erase_if(unpacked_, [&](const finished_request& request) { return request.end() <= time; });
  }

  std::size_t size() const noexcept { return unpacked_.size(); }

 private:
  const latency_table& latency_;
  std::vector<const request_log::chunk*> chunks_;  // the next last
  std::vector<finished_request> unpacked_;
};

}  // namespace ldb::analysis
