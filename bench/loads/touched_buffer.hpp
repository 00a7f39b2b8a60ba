#pragma once

#include <cstddef>
#include <memory>

namespace bench {

// Memory from the heap, with a mark on every page, so that all of it is resident.
class touched_buffer {
 public:
  touched_buffer(std::size_t bytes, char mark) : memory_{new char[bytes]}, bytes_{bytes}, mark_{mark} {
    for (std::size_t offset = 0; offset < bytes_; offset += page_bytes) at(offset) = mark_;
  }

  bool is_intact() const {
    for (std::size_t offset = 0; offset < bytes_; offset += page_bytes)
      if (at(offset) != mark_) return false;
    return true;
  }

 private:
  static constexpr std::size_t page_bytes = 4096;

  volatile char& at(std::size_t offset) const { return memory_[offset]; }

  const std::unique_ptr<char[]> memory_;
  const std::size_t bytes_;
  const char mark_;
};

}  // namespace bench
