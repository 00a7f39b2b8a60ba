// The latency of each function's observed calls, and where long turns were spent.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <istream>
#include <string>
#include <vector>

#include "profiler/analysis/call_timer.hpp"
#include "profiler/analysis/distribution.hpp"
#include "profiler/analysis/long_turns.hpp"
#include "profiler/analysis/trace_pass.hpp"

namespace ldb::analysis {

struct call_figures {
  spread latency;
  time_split time;                // of all those calls
  std::uint64_t understated = 0;  // those that were born in a gap, and may have been longer
  std::uint64_t uncertain = 0;    // left out: born in a gap, and perhaps shorter than a tick
};

struct calling_site {
  user_frame caller;    // the function, and the line of the call. Empty if it is ldb, or unknown
  std::string inlined;  // the function that holds that line, if it was inlined into the caller
  call_figures calls;
};

struct function_summary {
  user_frame function;  // where it is defined
  call_figures calls;
  std::vector<calling_site> sites;  // by their tails
};

// Seen running, with no return in the trace. An exception may have ended it.
struct unreturned_call {
  user_frame function;
  std::uint64_t count = 0;
  std::uint64_t at_least_ns = 0;  // the longest
};

struct function_report {
  std::vector<function_summary> functions;  // by their tails: p99.9, then the maximum
  std::vector<unreturned_call> unreturned;  // the longest first
  std::vector<long_turn_function> long_turns;
  std::uint64_t uncertain_calls = 0;
  std::uint64_t understated_calls = 0;
  std::vector<std::string> warnings;
};

// Each part that is set leaves out the rest. A name may lack its outer scopes: "find" stands for "store::find" too.
struct function_query {
  std::function<bool(const std::string& name_or_location)> matches{};
  std::string name{};
  std::string caller{};  // then the figures are of its calls alone
};

// Reads the input twice, and leaves in `facts` what else it learnt. Throws trace::format_error.
function_report build_function_report(std::istream& input, symbolizer& symbols, trace_facts& facts,
                                      const function_query& query = {});

}  // namespace ldb::analysis
