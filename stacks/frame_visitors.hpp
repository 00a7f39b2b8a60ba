// What a walk does with each return address. Each gives false once it has had enough.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/random.hpp"

namespace ldb::detail {

struct frame_list {
  bool operator()(std::uintptr_t address) noexcept {
    if (is_full()) return false;
    addresses[count++] = address;
    return true;
  }
  bool is_full() const noexcept { return count == addresses.size(); }

  std::span<std::uintptr_t> addresses;
  std::size_t count = 0;
};

struct frame_digest {
  bool operator()(std::uintptr_t address) noexcept {
    if (is_full()) return false;
    --wanted;
    hash = fold_multiply(hash ^ address, golden_ratio);
    return true;
  }
  bool is_full() const noexcept { return wanted == 0; }

  std::size_t wanted = 0;
  std::uint64_t hash = 0x243f6a8885a308d3;
};

}  // namespace ldb::detail
