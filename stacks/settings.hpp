// What both kinds of stack are told, and what they tell.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "stacks/guard.hpp"

namespace ldb::detail {

// Completes the sentence "thread 7 ...". It is made where nothing may allocate.
using stack_problem = std::array<char, 320>;

struct stack_settings {
  std::size_t stack_bytes = 0;  // a guarded stack; with linked stacks, the room that foreign code is sure of
  guard_method guards = guard_method::madvise;

  // For linked stacks.
  std::size_t most_bytes = 0;  // of one thread's frames
  bool guard_every_chunk = false;
  void (*abort_thread)(const std::byte* stack_low, const stack_problem& problem) noexcept = nullptr;
};

struct stack_usage {
  const char* kind = "";
  guard_method guards = guard_method::madvise;
  std::uint64_t stacks = 0;  // that hold memory: in use, or kept warm
  std::uint64_t chunks = 0;  // in use
  std::uint64_t spare_chunks = 0;
  std::uint64_t links = 0;
};

}  // namespace ldb::detail
