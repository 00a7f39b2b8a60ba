#pragma once

#include <concepts>
#include <string_view>

namespace ldb::detail {

// A string of any kind or a std::filesystem::path, without the cost of that header.
struct path_view {
  template <std::convertible_to<std::string_view> Text>
  path_view(const Text& path) noexcept : text{path} {}

  template <typename Path>
    requires requires(const Path& path) { std::string_view{path.native()}; }
  path_view(const Path& path) noexcept : text{path.native()} {}

  std::string_view text;
};

}  // namespace ldb::detail
