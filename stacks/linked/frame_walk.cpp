#include "stacks/frame_walk.hpp"

#include <algorithm>

#include "stacks/linked/shelves.hpp"
#include "stacks/x86_64/frame_record.hpp"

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

}  // namespace

[[gnu::noinline]] std::size_t walk_frames(stack_bounds stack, std::span<std::uintptr_t> addresses) noexcept {
  std::size_t count = 0;
  const auto keep = [&](std::uintptr_t address) {
    if (count == addresses.size()) return false;
    if (!returns_to_link(address)) addresses[count++] = address;
    return true;
  };

  auto frame = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  const chunk* piece = ldb_shelves()->current;
  if (piece == nullptr) follow_frames(stack, frame, keep);
  for (; piece != nullptr && count < addresses.size(); piece = piece->link) {
    frame = follow_frames(piece->bounds(), frame, keep);
    // Foreign code may have no frame pointers, but where it was called from is known.
    if (piece->size_class() == foreign_class) frame = piece->linked_at();
  }
  return count;
}

std::span<const char> link_code() noexcept { return {ldb_link_code_start, ldb_link_code_end}; }

const void* call_site_of(const void* frame) noexcept {
  const auto* record = static_cast<const frame_record*>(frame);
  while (returns_to_link(record->return_address)) record = reinterpret_cast<const frame_record*>(record->caller);
  return reinterpret_cast<const void*>(record->return_address);
}

}  // namespace ldb::detail
