#pragma once

#include <cstdint>

namespace ldb::detail {

// Multiplies to 128 bits and folds the halves: one instruction's worth of mixing, for hashes and random numbers.
constexpr std::uint64_t fold_multiply(std::uint64_t left, std::uint64_t right) noexcept {
  const __uint128_t product = __uint128_t{left} * right;
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
}

inline constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;

// Cheap choices for the scheduler. Not for anything that must be hard to guess.
class fast_random {
 public:
  constexpr explicit fast_random(std::uint64_t seed) noexcept : state_{seed} {}

  std::uint32_t below(std::uint32_t limit) noexcept {
    state_ += golden_ratio;
    const std::uint64_t mixed = fold_multiply(state_, state_ ^ 0xd6e8feb86659fd93);
    return static_cast<std::uint32_t>(((mixed >> 32) * limit) >> 32);
  }

 private:
  std::uint64_t state_;
};

}  // namespace ldb::detail
