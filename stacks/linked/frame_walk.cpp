#include "stacks/frame_walk.hpp"

#include <algorithm>

#include "stacks/frame_visitors.hpp"
#include "stacks/linked/shelves.hpp"
#include "stacks/x86_64/frame_record.hpp"
#include "stacks/x86_64/parked_context.hpp"

extern "C" {
[[gnu::visibility("hidden")]] extern const char ldb_link_code_start[];
[[gnu::visibility("hidden")]] extern const char ldb_link_code_end[];
}

namespace ldb::detail {
namespace {

bool returns_to_link(std::uintptr_t address) noexcept {
  return address >= reinterpret_cast<std::uintptr_t>(ldb_link_code_start) &&
         address < reinterpret_cast<std::uintptr_t>(ldb_link_code_end);
}

template <typename Visitor>
[[gnu::always_inline]] inline Visitor walk_from(std::uintptr_t frame, const chunk* piece, stack_bounds stack,
                                                Visitor visit) noexcept {
  const auto keep = [&](std::uintptr_t address) { return returns_to_link(address) || visit(address); };
  if (piece == nullptr) follow_frames(stack, frame, keep);
  for (; piece != nullptr && !visit.is_full(); piece = piece->link) {
    frame = follow_frames(piece->bounds(), frame, keep);
    // Foreign code may have no frame pointers, but where it was called from is known.
    if (piece->size_class() == foreign_class) frame = piece->linked_at();
  }
  return visit;
}

std::size_t bytes_above(const void* address, const chunk* piece) noexcept {
  if (piece == nullptr) return 0;
  const auto* const place = static_cast<const std::byte*>(address);
  const stack_bounds bounds = piece->bounds();
  return piece->depth +
         (place >= bounds.low && place < bounds.high ? static_cast<std::size_t>(bounds.high - place) : 0);
}

}  // namespace

[[gnu::noinline]] std::size_t walk_frames(stack_bounds stack, std::span<std::uintptr_t> addresses) noexcept {
  return walk_from(reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)), ldb_shelves()->current, stack,
                   frame_list{addresses})
      .count;
}

std::uint64_t digest_frames(stack_bounds stack, std::size_t most) noexcept {
  return walk_from(reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)), ldb_shelves()->current, stack,
                   frame_digest{most})
      .hash;
}

std::size_t walk_parked_frames(stack_bounds stack, const void* context, std::span<std::uintptr_t> addresses) noexcept {
  const parked_context* const parked = find_parked(context);
  if (parked == nullptr) return 0;
  return walk_from(parked->frame, static_cast<const chunk*>(parked->chunk), stack, frame_list{addresses}).count;
}

std::size_t walk_uncertain_frames(stack_bounds, const void* context, uncertain_memory& memory,
                                  std::span<std::uintptr_t> addresses) {
  const std::optional<parked_context> parked = find_parked(context, memory);
  if (!parked) return 0;
  frame_list list{addresses};
  const auto read = [&](std::uintptr_t frame) { return memory.at<frame_record>(frame); };
  const auto keep = [&](std::uintptr_t address) { return returns_to_link(address) || list(address); };

  // A header is a copy here, so its own address says nothing. The links may form a ring by now.
  std::uintptr_t frame = parked->frame;
  auto top = reinterpret_cast<std::uintptr_t>(parked->chunk);
  std::optional<chunk> piece = memory.at<chunk>(top);
  for (std::size_t chunks = 0; piece && chunks <= 2 * addresses.size() && !list.is_full(); ++chunks) {
    frame = follow_frames({piece->bounds().low, reinterpret_cast<std::byte*>(top)}, frame, read, keep);
    top = reinterpret_cast<std::uintptr_t>(piece->link);
    const std::optional<chunk> earlier = top != 0 ? memory.at<chunk>(top) : std::nullopt;
    if (earlier && piece->size_class() == foreign_class) frame = top - (piece->depth - earlier->depth);
    piece = earlier;
  }
  return list.count;
}

std::size_t own_frame_bytes(stack_bounds) noexcept {
  return bytes_above(__builtin_frame_address(0), ldb_shelves()->current);
}

std::size_t parked_frame_bytes(stack_bounds, const void* context) noexcept {
  const parked_context* const parked = find_parked(context);
  return parked != nullptr ? bytes_above(context, static_cast<const chunk*>(parked->chunk)) : 0;
}

std::span<const char> link_code() noexcept { return {ldb_link_code_start, ldb_link_code_end}; }

const void* call_site_of(const void* frame) noexcept {
  const auto* record = static_cast<const frame_record*>(frame);
  while (returns_to_link(record->return_address)) record = reinterpret_cast<const frame_record*>(record->caller);
  return reinterpret_cast<const void*>(record->return_address);
}

}  // namespace ldb::detail
