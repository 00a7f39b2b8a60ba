#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>

namespace ldb::analysis {

// Sorts by a falling figure, and keeps the order of equals so that a report is the same every time.
// std::stable_sort would do, but clang finds a deprecated call in libstdc++ 12's.
template <typename Item, typename Figure>
void rank_by(std::vector<Item>& items, Figure figure) {
  std::vector<std::size_t> order(items.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](std::size_t left, std::size_t right) {
    return std::pair{std::invoke(figure, items[right]), left} < std::pair{std::invoke(figure, items[left]), right};
  });
  std::vector<Item> ranked;
  ranked.reserve(items.size());
  for (const std::size_t index : order) ranked.push_back(std::move(items[index]));
  items = std::move(ranked);
}

}  // namespace ldb::analysis
