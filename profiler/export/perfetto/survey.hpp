// The first pass: what must be known before anything is written. It also finds any damage in the trace.
#pragma once

#include <cstddef>
#include <cstdint>
#include <istream>
#include <vector>

#include "profiler/analysis/call_timer.hpp"
#include "profiler/analysis/tail/timeline.hpp"
#include "profiler/analysis/trace_pass.hpp"
#include "profiler/export/perfetto/labels.hpp"
#include "profiler/export/perfetto/window.hpp"

namespace ldb::exporting::perfetto {

inline constexpr std::size_t most_own_threads = 32;

struct chosen_thread {
  trace::thread_id id = trace::no_thread;
  thread_origin origin{};
  std::uint64_t weight_ns = 0;
};

struct survey {
  analysis::trace_facts facts;
  std::uint64_t end_time = 0;  // in a truncated trace, zones may go on after the last event
  analysis::call_timer calls;  // ready for its second pass
  std::vector<analysis::span_set::span> stops;
  std::vector<chosen_thread> threads;  // those that get tracks of their own, the weightiest first
};

// With a request, the chosen threads are those that worked on it or delayed it. Without, they are those that ran
// longest in the window. Throws trace::format_error.
survey survey_trace(std::istream& input, window shown, const analysis::timeline* request);

}  // namespace ldb::exporting::perfetto
