#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <utility>

namespace ldb::detail {

inline constexpr std::size_t page_bytes = 4096;

constexpr std::size_t round_up(std::size_t size, std::size_t unit) noexcept { return (size + unit - 1) / unit * unit; }

// Zeroed memory straight from the kernel, which costs nothing until it is touched.
class mapping {
 public:
  mapping() = default;

  // Empty on failure, with errno set.
  explicit mapping(std::size_t bytes) noexcept {
    void* const start =
        mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) return;
    start_ = static_cast<std::byte*>(start);
    size_ = bytes;
  }

  mapping(mapping&& other) noexcept : start_{std::exchange(other.start_, nullptr)}, size_{other.size_} {}
  mapping& operator=(mapping&& other) noexcept {
    std::swap(start_, other.start_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~mapping() {
    if (start_ != nullptr) munmap(start_, size_);
  }

  explicit operator bool() const noexcept { return start_ != nullptr; }
  std::byte* data() const noexcept { return start_; }
  std::size_t size() const noexcept { return size_; }

  template <typename Element>
  Element* as() const noexcept {
    return reinterpret_cast<Element*>(start_);
  }

  // Takes its page faults now, where the kernel can do them all in one call.
  void populate() const noexcept {
    constexpr int populate_write_advice = 23;  // MADV_POPULATE_WRITE, which older headers lack
    madvise(start_, size_, populate_write_advice);
  }

  // Gives the memory back. It reads as zeros afterwards.
  void discard() const noexcept { madvise(start_, size_, MADV_DONTNEED); }

 private:
  std::byte* start_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace ldb::detail
