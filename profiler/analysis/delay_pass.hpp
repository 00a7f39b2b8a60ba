// The second pass of a report: divides the time of the slow requests.
//
// A charge depends only on its own instant, and on how the turn, hold or wait around that instant ended. So the trace
// is settled a window at a time, one window behind the replay, and memory does not grow with the trace's length.
#pragma once

#include <cstddef>
#include <istream>

#include "profiler/analysis/charge.hpp"
#include "profiler/analysis/history.hpp"
#include "profiler/analysis/latency.hpp"
#include "profiler/analysis/request_scan.hpp"

namespace ldb::analysis {

inline constexpr std::size_t default_window_events = std::size_t{1} << 18;

stall_limits choose_stall_limits(const latency_table& latency) noexcept;

// Throws trace::format_error.
ledger divide_delay(std::istream& input, const request_scan& scan, const latency_table& latency,
                    std::size_t window_events);

}  // namespace ldb::analysis
