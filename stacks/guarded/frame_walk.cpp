#include "stacks/frame_walk.hpp"

#include "stacks/frame_visitors.hpp"
#include "stacks/x86_64/frame_record.hpp"
#include "stacks/x86_64/parked_context.hpp"

namespace ldb::detail {

namespace {

template <typename Visitor>
[[gnu::no_sanitize_address, gnu::no_sanitize_thread, gnu::always_inline]] inline Visitor walk_from(
    std::uintptr_t frame, stack_bounds stack, Visitor visit) noexcept {
  follow_frames(stack, frame, [&](std::uintptr_t address) { return visit(address); });
  return visit;
}

std::size_t bytes_above(const void* address, stack_bounds stack) noexcept {
  const auto* const place = static_cast<const std::byte*>(address);
  return place >= stack.low && place < stack.high ? static_cast<std::size_t>(stack.high - place) : 0;
}

}  // namespace

[[gnu::no_sanitize_address, gnu::no_sanitize_thread, gnu::noinline]] std::size_t walk_frames(
    stack_bounds stack, std::span<std::uintptr_t> addresses) noexcept {
  const std::size_t count =
      walk_from(reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)), stack, frame_list{addresses}).count;
  asm volatile("");  // a tail call would give up the frame that the walk starts from
  return count;
}

[[gnu::no_sanitize_address, gnu::no_sanitize_thread]] std::uint64_t digest_frames(stack_bounds stack,
                                                                                  std::size_t most) noexcept {
  return walk_from(reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)), stack, frame_digest{most}).hash;
}

[[gnu::no_sanitize_address, gnu::no_sanitize_thread]] std::size_t walk_parked_frames(
    stack_bounds stack, const void* context, std::span<std::uintptr_t> addresses) noexcept {
  const parked_context* const parked = find_parked(context);
  return parked != nullptr ? walk_from(parked->frame, stack, frame_list{addresses}).count : 0;
}

std::size_t walk_uncertain_frames(stack_bounds stack, const void* context, uncertain_memory& memory,
                                  std::span<std::uintptr_t> addresses) {
  const std::optional<parked_context> parked = find_parked(context, memory);
  if (!parked) return 0;
  frame_list list{addresses};
  const auto read = [&](std::uintptr_t frame) { return memory.at<frame_record>(frame); };
  follow_frames(stack, parked->frame, read, [&](std::uintptr_t address) { return list(address); });
  return list.count;
}

std::size_t own_frame_bytes(stack_bounds stack) noexcept { return bytes_above(__builtin_frame_address(0), stack); }
std::size_t parked_frame_bytes(stack_bounds stack, const void* context) noexcept { return bytes_above(context, stack); }

std::span<const char> link_code() noexcept { return {}; }

const void* call_site_of(const void* frame) noexcept {
  return reinterpret_cast<const void*>(static_cast<const frame_record*>(frame)->return_address);
}

}  // namespace ldb::detail
