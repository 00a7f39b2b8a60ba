// The LDB_ variables.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <ldb/run.hpp>
#include <optional>
#include <string>
#include <vector>

#include "profiler/recorder/kernel_switches.hpp"

namespace ldb::detail {

inline constexpr int max_workers = 1024;
inline constexpr std::size_t min_stack_bytes = 32 << 10;
inline constexpr std::size_t max_stack_bytes = std::size_t{1} << 30;
inline constexpr std::size_t max_linked_stack_bytes = std::size_t{512} << 30;

inline constexpr std::size_t min_memory_limit = 1 << 20;
inline constexpr std::size_t max_memory_limit = std::size_t{1} << 50;

enum class profile_mode { off, whole, flight, adaptive };
enum class clock_choice { automatic, precise, monotonic };

struct environment {
  int workers = 0;
  io_backend io = io_backend::automatic;
  std::size_t stack_bytes = 256 << 10;
  std::size_t max_stack_bytes = 1 << 30;
  bool guard_chunks = false;
  std::optional<std::uint64_t> shuffle_seed;
  scheduling scheduler = scheduling::graph;
  std::optional<std::size_t> memory_limit;

  profile_mode profile = profile_mode::off;
  std::string output;
  std::chrono::nanoseconds slow{0};
  std::size_t buffer_bytes = 16 << 20;
  std::optional<std::chrono::nanoseconds> tick;
  std::chrono::nanoseconds sample_period = std::chrono::milliseconds{1};
  clock_choice clock = clock_choice::automatic;
  std::optional<kernel_source> kernel_events;  // none is automatic
  std::chrono::nanoseconds dump_interval = std::chrono::seconds{1};
  std::size_t dump_limit = 256 << 20;
  bool control = true;
  std::chrono::nanoseconds stall = std::chrono::seconds{1};  // zero is off
  std::string graph;
  std::string ldbprof;

  // One for each variable that could not be used, and so has its default.
  std::vector<std::string> complaints;
};

// `lookup` is like getenv. An empty variable counts as unset.
environment parse_environment(const std::function<const char*(const char*)>& lookup);

// Of this process. Prints each complaint once.
environment read_environment();

// Fills in the defaults, but for the number of workers. Throws std::invalid_argument for a value out of range.
config resolved(config wanted, const environment& variables);

}  // namespace ldb::detail
