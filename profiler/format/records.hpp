// What a trace holds beside its events.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "profiler/format/event.hpp"
#include "profiler/format/resources.hpp"

namespace ldb::trace {

struct process_info {
  std::string program;  // without its folder
  std::uint64_t process_id = 0;
  std::uint64_t start_unix_ns = 0;  // the wall-clock time of time zero
  std::uint64_t workers = 0;
  std::string io_backend;
  std::uint64_t slow_ns = 0;  // LDB_SLOW, or zero if it was not set

  std::string clock{};          // "tsc", "precise" or "monotonic"
  std::string kernel_events{};  // how deschedules are known: "perf", "schedstat", "rusage", or empty if they are not

  // What an empty zone measures as its length, and what it adds to the zone around it.
  std::uint64_t zone_own_picoseconds = 0;
  std::uint64_t zone_child_picoseconds = 0;

  std::string mode{};  // "flight" for a dump, "adaptive", "threads" for a list of them, or empty

  friend bool operator==(const process_info&, const process_info&) = default;
};

using module_id = std::uint32_t;
inline constexpr module_id no_module = 0;

// An executable or shared library.
struct module_info {
  std::string path;
  std::string build_id;  // raw bytes; empty if it has none

  friend bool operator==(const module_info&, const module_info&) = default;
};

// A return address, as the module's ELF file numbers it. With no_module it is the address in the process.
struct frame {
  module_id module = no_module;
  std::uint64_t address = 0;

  friend auto operator<=>(const frame&, const frame&) = default;
};

using chain = std::vector<frame>;  // innermost first; starts inside ldb

// Where a module's code was in the process.
struct mapping {
  module_id module = no_module;
  std::uint64_t load_bias = 0;  // an address in the process, less this, is the one in the file
  std::uint64_t start = 0;
  std::uint64_t end = 0;

  friend bool operator==(const mapping&, const mapping&) = default;
};

// Each list is indexed by its id. Entry zero is the empty one that stands for "none".
struct definitions {
  std::vector<module_info> modules{1};
  std::vector<std::string> names{1};
  std::vector<chain> chains{1};

  std::vector<mapping> mappings;  // the latest, for the samples that follow
};

// A zone begins or ends. With no name: some of this thread's were lost here, so its open zones may have ended.
struct zone_edge {
  std::uint64_t time = 0;
  name_id name = no_name;
  bool is_end = false;

  friend bool operator==(const zone_edge&, const zone_edge&) = default;
};

// Those of one thread come in order of time.
struct zone_run {
  thread_id thread = no_thread;
  std::uint16_t worker = no_worker;
  std::vector<zone_edge> edges;

  friend bool operator==(const zone_run&, const zone_run&) = default;
};

enum class sample_kind : std::uint8_t {
  running = 0,       // at a moment of the kernel's choice, in a system call or not
  in_user_code = 1,  // at the first moment that it was not in the kernel
  blocked = 2,       // asleep in the kernel
};

struct stack_piece {
  std::uint64_t address = 0;
  std::string bytes;

  friend bool operator==(const stack_piece&, const stack_piece&) = default;
};

// What a thread that had long kept its worker was doing, to be unwound later.
struct sample {
  // DWARF's numbers.
  static constexpr unsigned frame_pointer = 6;
  static constexpr unsigned stack_pointer = 7;
  static constexpr unsigned instruction_pointer = 16;

  std::uint64_t time = 0;
  std::uint64_t turn_began = 0;  // when the thread got the worker
  thread_id thread = no_thread;
  std::uint16_t worker = 0;
  sample_kind kind = sample_kind::running;

  std::uint32_t known_registers = 0;  // a bit for each
  std::array<std::uint64_t, instruction_pointer + 1> registers{};
  std::vector<stack_piece> stack{};  // innermost first; the outer frames may be missing

  friend bool operator==(const sample&, const sample&) = default;
};

// A blocking point. All threads end in the one node {no_chain, reason::exit}.
struct graph_node {
  chain_id site = no_chain;
  reason why = reason::none;

  friend auto operator<=>(const graph_node&, const graph_node&) = default;
};

// Threads blocked at `from`, ran again after `wait_ns` in all, and used `cpu_ns` of a worker to reach `to`.
struct graph_edge {
  graph_node from;
  graph_node to;
  std::uint64_t count = 0;
  std::uint64_t cpu_ns = 0;
  std::uint64_t wait_ns = 0;

  amounts change{};           // what they acquired on the way, less what they released
  std::uint64_t held_ns = 0;  // the part of the wait for which the scheduler held them back

  friend bool operator==(const graph_edge&, const graph_edge&) = default;
};

struct graph_summary {
  bool sampled = false;  // the figures are estimates, scaled up from a sample
  std::vector<graph_edge> edges;
  amounts peak{};
  amounts limit{};  // zero is none

  friend bool operator==(const graph_summary&, const graph_summary&) = default;
};

}  // namespace ldb::trace
