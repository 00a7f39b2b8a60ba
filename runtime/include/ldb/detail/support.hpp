// What the public headers share.
#pragma once

#include <concepts>
#include <ldb/detail/atomic.hpp>
#include <ldb/detail/errno.hpp>
#include <ldb/detail/recording.hpp>
#include <string_view>
#include <type_traits>

namespace ldb::detail {

// Stands in a wrapper around a blocking call. Without it the call may become a jump, which drops the user's function
// from the call chain.
struct keep_caller_frame {
  keep_caller_frame() = default;
  keep_caller_frame(const keep_caller_frame&) = delete;
  [[gnu::always_inline]] ~keep_caller_frame() { asm volatile(""); }
};

// Returns a copy that lives as long as the process.
const char* keep_name(std::string_view name) noexcept;

// The optional name of a lock, a channel or the like. A literal given at compile time costs nothing.
class label {
 public:
  constexpr label() noexcept = default;

  constexpr label(const char* text) noexcept
      : text_{std::is_constant_evaluated() || text == nullptr ? text : keep_name(text)} {}

  template <typename Text>
    requires(std::convertible_to<const Text&, std::string_view> && !std::convertible_to<const Text&, const char*>)
  label(const Text& text) noexcept : text_{keep_name(text)} {}

  constexpr const char* text() const noexcept { return text_; }

 private:
  const char* text_ = nullptr;
};

enum class cancellation : bool { ignored, honoured };

}  // namespace ldb::detail
