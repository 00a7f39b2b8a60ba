// What ldb_switch left on the stack of a thread that is not running.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "stacks/frame_walk.hpp"

extern "C" {
[[gnu::visibility("hidden")]] extern const char ldb_switch_resumes[];
}

namespace ldb::detail {

struct parked_context {
  std::uintptr_t frame;  // the last register that jump_fcontext saves
  const char* resumes_at;
  std::uintptr_t limit;  // these two with linked stacks only
  const void* chunk;
};

// The versions of Boost.Context differ in what they save under it.
inline constexpr std::size_t least_words_under = 6;
inline constexpr std::size_t most_words_under = 8;

inline std::optional<parked_context> find_parked(const void* context, uncertain_memory& memory) {
  for (std::size_t words = least_words_under; words <= most_words_under; ++words) {
    const auto found =
        memory.at<parked_context>(reinterpret_cast<std::uintptr_t>(context) + words * sizeof(std::uintptr_t));
    if (found && found->resumes_at == ldb_switch_resumes) return found;
  }
  return std::nullopt;
}

// Null if it is none of them.
[[gnu::no_sanitize_address, gnu::no_sanitize_thread]] inline const parked_context* find_parked(
    const void* context) noexcept {
  for (std::size_t words = least_words_under; words <= most_words_under; ++words) {
    const auto* const found =
        reinterpret_cast<const parked_context*>(static_cast<const std::uintptr_t*>(context) + words);
    if (found->resumes_at == ldb_switch_resumes) return found;
  }
  return nullptr;
}

}  // namespace ldb::detail
