// The memory of ldb::net::buffer. Each worker keeps a few buffers that are still warm; the rest go back to the heap.
#pragma once

#include <array>
#include <cstddef>
#include <ldb/net/buffer.hpp>

#include "stacks/sanitizer.hpp"

namespace ldb::detail {

// Null if memory has run out.
char* borrow_buffer() noexcept;

class buffer_cache {
 public:
  buffer_cache() = default;
  buffer_cache(const buffer_cache&) = delete;
  buffer_cache& operator=(const buffer_cache&) = delete;
  ~buffer_cache() {
    while (count_ > 0) delete[] buffers_[--count_];
  }

  char* take() noexcept { return count_ > 0 ? buffers_[--count_] : nullptr; }

  [[nodiscard]] bool keep(char* bytes) noexcept {
    if (count_ == most_kept_) return false;
    buffers_[count_++] = bytes;
    return true;
  }

 private:
  std::size_t count_ = 0;
  std::array<char*, 64> buffers_{};
  const std::size_t most_kept_ = sanitizer_is_present() ? 0 : buffers_.size();  // so that a late use is still caught
};

}  // namespace ldb::detail
