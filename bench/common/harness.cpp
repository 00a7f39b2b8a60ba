#include "bench/common/harness.hpp"

#include <charconv>
#include <fstream>
#include <iostream>
#include <stdexcept>
#include <string_view>

namespace bench {
namespace {

int worker_count = 1;
bool any_failed = false;
launcher chosen_launcher = nullptr;

bool read_workers_flag(std::string_view argument) {
  constexpr std::string_view flag = "--workers=";
  if (!argument.starts_with(flag)) return false;
  const auto [end, error] = std::from_chars(argument.begin() + flag.size(), argument.end(), worker_count);
  return error == std::errc{} && end == argument.end() && worker_count > 0;
}

std::int64_t bytes_with_page_tables(std::string_view field) {
  std::ifstream status{"/proc/self/status"};
  std::int64_t kibibytes = 0;
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field) || line.starts_with("VmPTE:")) kibibytes += std::stoll(line.substr(line.find(':') + 1));
  }
  if (kibibytes == 0) throw std::runtime_error{"cannot read the memory in use from /proc/self/status"};
  return kibibytes << 10;
}

}  // namespace

bool initialize(int count, char** arguments) {
  benchmark::Initialize(&count, arguments);
  for (int index = 1; index < count; ++index) {
    if (read_workers_flag(arguments[index])) continue;
    std::cerr << arguments[0] << ": bad argument '" << arguments[index]
              << "'. It takes --workers=N and Google Benchmark's flags; see --help.\n";
    return false;
  }
  return true;
}

int workers() { return worker_count; }

benchmark::internal::Benchmark* add(const std::string& name, workload body) {
  const auto guarded = [body](benchmark::State& state) {
    try {
      chosen_launcher != nullptr ? chosen_launcher(body, state) : body(state);
    } catch (const std::exception& error) {
      any_failed = true;
      state.SkipWithError(error.what());
    }
  };
  // The CPU time is the process's, because the thread that runs the benchmark may change workers.
  return benchmark::RegisterBenchmark(name.c_str(), guarded)->MeasureProcessCPUTime()->UseRealTime();
}

int run(launcher launch) {
  chosen_launcher = launch;
  const bool any_ran = benchmark::RunSpecifiedBenchmarks() > 0;
  benchmark::Shutdown();
  return any_ran && !any_failed ? 0 : 1;
}

void verify(bool holds, const char* claim) {
  if (!holds) throw std::runtime_error{std::string{"wrong result, expected that "} + claim};
}

std::int64_t memory_in_use_bytes() { return bytes_with_page_tables("VmRSS:"); }

std::int64_t peak_memory_bytes() { return bytes_with_page_tables("VmHWM:"); }

}  // namespace bench
