#pragma once

#include <cstdint>
#include <functional>

#include "profiler/analysis/arithmetic.hpp"

namespace ldb::analysis {

// Divides `total` among the items by their weights, and calls give(item, share) for each. The shares sum to the total
// exactly, unless no item has weight. `give` may change the weight of its item.
template <typename Items, typename Weight, typename Give>
void apportion(std::uint64_t total, Items&& items, Weight weight, Give give) {
  std::uint64_t weight_left = 0;
  for (auto& item : items) add_to(weight_left, std::invoke(weight, item));
  for (auto& item : items) {
    const std::uint64_t own = std::invoke(weight, item);
    const std::uint64_t share = own == 0 ? 0
                                : own >= weight_left
                                    ? total
                                    : static_cast<std::uint64_t>(__uint128_t{total} * own / weight_left);
    weight_left -= own < weight_left ? own : weight_left;
    total -= share;
    give(item, share);
  }
}

}  // namespace ldb::analysis
