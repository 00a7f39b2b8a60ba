#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "stacks/context.hpp"

namespace ldb::detail {

// What a frame pointer points to.
struct frame_record {
  std::uintptr_t caller;
  std::uintptr_t return_address;
};

// Shows `visit` each return address from `frame` outwards, while it gives true and the records lie in `stack`, each
// above the last. Gives the frame pointer at which it stopped.
template <typename Read, typename Visit>
[[gnu::always_inline]] inline std::uintptr_t follow_frames(stack_bounds stack, std::uintptr_t frame, Read read,
                                                           Visit visit) {
  auto lowest = reinterpret_cast<std::uintptr_t>(stack.low);
  const auto end = reinterpret_cast<std::uintptr_t>(stack.high);
  while (frame >= lowest && frame < end && end - frame >= sizeof(frame_record) && frame % alignof(frame_record) == 0) {
    const auto record = read(frame);
    if (!record || !visit(record->return_address)) break;
    lowest = frame + sizeof(frame_record);
    frame = record->caller;
  }
  return frame;
}

template <typename Visit>
[[gnu::always_inline]] inline std::uintptr_t follow_frames(stack_bounds stack, std::uintptr_t frame, Visit visit) {
  return follow_frames(
      stack, frame, [](std::uintptr_t address) { return reinterpret_cast<const frame_record*>(address); }, visit);
}

}  // namespace ldb::detail
