// One request from its arrival to its end: what it was doing, and what that waited for.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "profiler/analysis/tail/causes.hpp"

namespace ldb::analysis {

class cause_gatherer;
struct followed_request;

// Times are those of the trace.
struct timeline_span {
  std::uint64_t start = 0;
  std::uint64_t end = 0;

  stance request_was = stance::unknown;
  trace::reason blocked_in = trace::reason::none;  // where the request's thread last blocked
  call_site blocked_at;

  std::size_t cause = 0;                       // of the timeline
  std::size_t part = 0;                        // of that cause
  trace::thread_id thread = trace::no_thread;  // the culprit, if there is one
  call_site code;                              // all of its frames; if they changed, those with the most time
  std::string library_call;
};

// A logged call of a culprit's. It may start before the request and end after it.
struct timeline_call {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  trace::thread_id thread = trace::no_thread;
  std::size_t depth = 0;  // among the calls that are listed
  user_frame function;
};

struct timeline {
  std::uint64_t id = 0;
  std::string name;
  trace::thread_id thread = trace::no_thread;  // that began it
  std::uint64_t arrival = 0;                   // zero if it was before the recording
  std::uint64_t end = 0;
  std::uint64_t latency_ns = 0;
  std::uint64_t typical_ns = 0;  // of its name; zero if unknown
  bool is_slow = false;

  std::vector<cause> causes;         // they sum to its latency
  std::vector<timeline_span> spans;  // from `arrival` to `end`, without gaps. Of very many, short ones are merged.
  std::vector<timeline_call> calls;  // by thread, then by start
};

// Without the figures that compare it with others.
timeline build_timeline(const followed_request& followed, cause_gatherer& gatherer);

}  // namespace ldb::analysis
