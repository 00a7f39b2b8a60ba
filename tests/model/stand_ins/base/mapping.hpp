// Stands in for memory from the kernel with memory from the heap, whose freeing the checker sees.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <new>
#include <utility>

#include "tests/model/checker/model.hpp"

namespace ldb::detail {

inline constexpr std::size_t page_bytes = 4096;

constexpr std::size_t round_up(std::size_t size, std::size_t unit) noexcept { return (size + unit - 1) / unit * unit; }

class mapping {
 public:
  mapping() = default;

  explicit mapping(std::size_t bytes) noexcept : start_{static_cast<std::byte*>(::operator new(bytes))}, size_{bytes} {
    std::memset(start_, 0, bytes);
  }

  mapping(mapping&& other) noexcept : start_{std::exchange(other.start_, nullptr)}, size_{other.size_} {}
  mapping& operator=(mapping&& other) noexcept {
    std::swap(start_, other.start_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~mapping() {
    if (start_ != nullptr) ::operator delete(start_, size_);
  }

  explicit operator bool() const noexcept { return start_ != nullptr; }
  std::size_t size() const noexcept { return size_; }

  template <typename Element>
  Element* as() const noexcept {
    return reinterpret_cast<Element*>(start_);
  }

  // The run queue discards only a ring that it has emptied, and this makes sure of it. Zeroing would change nothing.
  void discard() const noexcept {
    for (std::size_t offset = 0; offset < size_; offset += sizeof(std::uintptr_t))
      model::expect(
          model::latest_value({start_ + offset, sizeof(std::uintptr_t), std::source_location::current()}) == 0,
          "discarded memory holds nothing");
  }

 private:
  std::byte* start_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace ldb::detail
