// Time by call stack, for pprof and for flame graphs.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "profiler/analysis/tail/report.hpp"

namespace ldb::exporting {

// All of its texts are printable.
struct stack_profile {
  struct frame {
    std::string function;  // in brackets if it stands for something that is not code
    std::string file{};
    std::uint64_t line = 0;

    friend auto operator<=>(const frame&, const frame&) = default;
  };

  struct sample {
    std::vector<frame> frames;  // innermost first; never empty
    std::uint64_t time_ns = 0;
    std::string request{};  // the labels, each empty if it has none
    std::string way{};
  };

  std::string measure;  // "delay", "latency" or "time"
  std::string program;
  std::uint64_t start_unix_ns = 0;
  std::uint64_t duration_ns = 0;
  std::vector<sample> samples{};
};

// The report must have its pictures.
stack_profile delay_profile(const analysis::report& report);
stack_profile request_profile(const analysis::report& report, const analysis::timeline& request);

// For a trace without delay: the waits at each blocking point, and the samples of long turns.
stack_profile activity_profile(const analysis::report& report, const analysis::function_report& functions);

std::string folded_stacks(const stack_profile& profile);  // a line for each stack: "main;snapshot;write 1200"
std::string pprof_bytes(const stack_profile& profile);    // with gzip

}  // namespace ldb::exporting
