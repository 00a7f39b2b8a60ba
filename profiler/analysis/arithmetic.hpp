// Sums over a trace stick at the largest value rather than wrap, whatever numbers the file holds.
#pragma once

#include <cstdint>
#include <limits>

namespace ldb::analysis {

inline constexpr std::uint64_t never = std::numeric_limits<std::uint64_t>::max();

constexpr void add_to(std::uint64_t& sum, std::uint64_t amount) noexcept {
  if (__builtin_add_overflow(sum, amount, &sum)) sum = never;
}

constexpr std::uint64_t times(std::uint64_t left, std::uint64_t right) noexcept {
  std::uint64_t product = 0;
  return __builtin_mul_overflow(left, right, &product) ? never : product;
}

constexpr double share_of(std::uint64_t part, std::uint64_t whole) noexcept {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace ldb::analysis
