// Capriccio's analysis: where a program must check for stack, so that every path between checks has a known length.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace ldb::checkpoints {

using function_index = std::uint32_t;

// Why a call must be checked.
enum class checkpoint : std::uint8_t { none, cycle, long_path, after_alloca };

struct call {
  function_index callee = 0;
  bool is_tail = false;  // the caller's frame is gone by then

  checkpoint placed = checkpoint::none;
};

struct function {
  std::string_view name;
  std::uint64_t frame_bytes = 0;
  std::vector<call> calls{};
  bool is_entry = false;  // there may be callers that the graph does not show
  bool calls_alloca = false;
  bool calls_in_loop = false;
  bool calls_foreign = false;  // itself
  bool may_park = false;       // itself, or in a call through a pointer

  // It runs on a chunk for foreign code. Otherwise each foreign call under it would link one.
  bool is_hoisted = false;

  // From its entry to the next checkpoint, on the longest path.
  std::uint64_t path_bytes = 0;

  // The check stands in the callee, and makes sure of path_bytes. Other callers pass through it too, so that a
  // debugger's breakpoint at the entry sees them all.
  bool is_checked = false;
};

using call_graph = std::vector<function>;

// Hoists each function that calls in a loop, reaches foreign code and cannot park. As it cannot, no parked thread keeps
// the large chunk for it.
void hoist_foreign_loops(call_graph& graph);

// Fills in the other results. It breaks every cycle, and then every path of more than one frame that is longer than
// `max_path_bytes`. It takes linear time, and does not recurse.
void place_checkpoints(call_graph& graph, std::uint64_t max_path_bytes);

}  // namespace ldb::checkpoints
