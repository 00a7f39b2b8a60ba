// Stands in for the stacks. No stack is used twice in a schedule, so nothing passes from thread to thread through one.
#pragma once

#include <cstdint>

#include "base/clock.hpp"
#include "stacks/context.hpp"
#include "stacks/settings.hpp"

namespace ldb::detail {

class stack_pool {
 public:
  explicit stack_pool(const stack_settings& /*settings*/) noexcept {}

  instant next_trim() const noexcept { return never; }
  void trim(instant /*now*/) noexcept {}
};

class stack_cache {
 public:
  explicit stack_cache(stack_pool& /*pool*/) noexcept {}

  void attach(std::int32_t* /*alarm*/) noexcept {}
  void detach() noexcept {}
  void tidy() noexcept {}

  stack_bounds take() noexcept;
  void give(std::byte* /*low*/) noexcept {}
};

}  // namespace ldb::detail
