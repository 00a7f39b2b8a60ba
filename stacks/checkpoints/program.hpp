// What the post-link step learns of a program: its functions with sleds, their calls to each other, and the calls by
// which they leave.
#pragma once

#include <cstdint>
#include <vector>

#include "stacks/checkpoints/call_graph.hpp"
#include "stacks/checkpoints/image.hpp"
#include "stacks/x86_64/sled.hpp"

namespace ldb::checkpoints {

struct compiled_function {
  address entry = 0;
  address end = 0;
  address sled = 0;
  detail::frame_note note;
};

// An instruction that must be sent elsewhere.
struct departure {
  enum class kind : std::uint8_t {
    to_address,        // foreign code there
    to_slot,           // foreign code, whose address the dynamic linker puts there
    through_memory,    // anything, whose address is there; the instruction has a byte more than the others
    through_register,  // anything; `target` is the register's number
    within_function,   // the same, but no call
    to_another_stack,  // swapcontext or its like, at that address
    to_vfork,
  };

  function_index caller = 0;
  address operand = 0;  // of four bytes, the last of the instruction
  bool is_tail = false;
  kind how = kind::to_address;
  address target = 0;
};

struct program {
  call_graph graph;
  std::vector<compiled_function> functions;  // in the graph's order, which is by address
  std::vector<departure> departures;
};

program read_program(const image& file);

}  // namespace ldb::checkpoints
