#include "stacks/frame_walk.hpp"

#include "stacks/x86_64/frame_record.hpp"

namespace ldb::detail {

[[gnu::noinline, gnu::no_sanitize_address, gnu::no_sanitize_thread]] std::size_t walk_frames(
    stack_bounds stack, std::span<std::uintptr_t> addresses) noexcept {
  std::size_t count = 0;
  follow_frames(stack, reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)), [&](std::uintptr_t address) {
    if (count == addresses.size()) return false;
    addresses[count++] = address;
    return true;
  });
  return count;
}

std::span<const char> link_code() noexcept { return {}; }

const void* call_site_of(const void* frame) noexcept {
  return reinterpret_cast<const void*>(static_cast<const frame_record*>(frame)->return_address);
}

}  // namespace ldb::detail
