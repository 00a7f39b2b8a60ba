// What threads acquire and release, besides the CPU.
#pragma once

#include <array>
#include <cstdint>

namespace ldb::trace {

enum class resource : std::uint8_t { none = 0, memory = 1, descriptors = 2 };

inline constexpr std::array all_resources{resource::memory, resource::descriptors};

template <typename Value>
struct per_resource {
  Value memory{};  // in bytes
  Value descriptors{};

  Value& operator[](resource which) noexcept { return which == resource::memory ? memory : descriptors; }
  const Value& operator[](resource which) const noexcept { return which == resource::memory ? memory : descriptors; }

  friend bool operator==(const per_resource&, const per_resource&) = default;
};

using amounts = per_resource<std::int64_t>;

// Sums wrap, for those of a trace may be anything.
constexpr amounts& operator+=(amounts& sum, const amounts& more) noexcept {
  __builtin_add_overflow(sum.memory, more.memory, &sum.memory);
  __builtin_add_overflow(sum.descriptors, more.descriptors, &sum.descriptors);
  return sum;
}

}  // namespace ldb::trace
