#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "profiler/export/text.hpp"

namespace ldb::exporting {

using table = std::vector<std::vector<std::string>>;

template <typename Item>
std::span<const Item> first_of(const std::vector<Item>& items, std::size_t count) {
  return {items.data(), std::min(items.size(), count)};
}

inline std::vector<std::size_t> column_widths(const table& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], text_width(row[column]));
  }
  return widths;
}

// Lines up the cells of each column.
inline std::string table_text(const table& rows) {
  const std::vector<std::size_t> widths = column_widths(rows);
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t column = 0; column + 1 < row.size(); ++column) text += padded(row[column], widths[column] + 3);
    text += row.back() + '\n';
  }
  return text;
}

// Figures, set to the right, and then a name of any length.
inline std::string figures_text(const table& rows) {
  const std::vector<std::size_t> widths = column_widths(rows);
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t column = 0; column + 1 < row.size(); ++column)
      text.append(widths[column] + 2 - text_width(row[column]), ' ').append(row[column]);
    text.append("  ").append(row.back()).append(1, '\n');
  }
  return text;
}

}  // namespace ldb::exporting
