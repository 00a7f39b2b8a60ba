// The second pass of a report: divides the time of the slow requests, and of a sample of the typical ones.
//
// A charge depends only on its own instant, and on how the waits, turns and holds around that instant ended. So the
// trace is settled a window at a time, some way behind the replay, and memory does not grow with the trace's length.
#pragma once

#include <cstddef>
#include <cstdint>
#include <istream>
#include <vector>

#include "profiler/analysis/tail/attribution.hpp"
#include "profiler/analysis/tail/latency.hpp"

namespace ldb::analysis {

inline constexpr std::size_t default_window_events = std::size_t{1} << 13;

// One request, followed by itself.
struct followed_request {
  struct call {
    trace::thread_id thread = trace::no_thread;
    placed_call made;
  };

  finished_request request;
  tally result;             // its pieces are in order of time, and may be coarser than its charges
  std::vector<call> calls;  // the longest of those that its culprits were in
};

struct ledger {
  struct row {
    tally slow;
    tally typical;
  };

  std::vector<row> rows;  // as in the latency table
  std::vector<followed_request> followed;
  place_table places;
  episode_sample stalls;
};

// Throws trace::format_error.
ledger divide_delay(std::istream& input, const request_scan& scan, const latency_table& latency,
                    const std::vector<finished_request>& to_follow, std::size_t window_events);

}  // namespace ldb::analysis
