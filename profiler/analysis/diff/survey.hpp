// The first pass over a trace: what the second must know beforehand.
#pragma once

#include <cstddef>
#include <cstdint>
#include <istream>
#include <vector>

#include "profiler/analysis/call_timer.hpp"
#include "profiler/analysis/trace_pass.hpp"

namespace ldb::analysis::diff {

// Spans of time, and how much of them lies between two moments.
class time_cover {
 public:
  void add(std::uint64_t start, std::uint64_t end) { added_.push_back({start, end}); }
  void finish();

  std::uint64_t between(std::uint64_t from, std::uint64_t to) const { return log_.between(0, from, to); }

 private:
  std::vector<span_set::span> added_;
  delay_log log_;
};

struct survey {
  explicit survey(std::istream& input);  // throws trace::format_error

  std::size_t window_at(std::uint64_t time) const;

  trace_facts facts;
  call_timer timer;
  delay_log delays;   // where the kernel's switches are not known one by one
  time_cover absent;  // events or zones were lost
  time_cover blind;   // calls were not seen at the run's resolution
  time_cover coarse;  // or not by a spinning scanner

  std::uint64_t first_time = never;
  std::uint64_t last_time = 0;
  std::uint64_t resolution_ns = 0;
  bool has_requests = false;

  // Each window has as many requests as the next, or without them as much activity. So an idle start takes none.
  std::vector<std::uint64_t> edges;  // window_count + 1 of them
};

}  // namespace ldb::analysis::diff
