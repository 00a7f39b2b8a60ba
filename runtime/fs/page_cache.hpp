// Asks whether part of a file is in memory, without reading it. An answer is a forecast: the kernel may evict a page
// right after it, and a worker then waits for one read.
#pragma once

#include <cstddef>
#include <cstdint>
#include <ldb/detail/atomic.hpp>

namespace ldb::detail {

// Of one open file. The kernel tells only those who own the file or may write to it; for others it tries a byte of
// every 128 KiB, and may miss a hole in between.
class page_cache_probe {
 public:
  static constexpr std::size_t longest_range = 1 << 20;

  // The range must not be empty, nor reach past the end of the file.
  bool holds(int number, std::uint64_t offset, std::size_t size) noexcept;

  // Slower, but sees through an overlay.
  bool holds_by_mapping(int number, std::uint64_t offset, std::size_t size) noexcept;

 private:
  enum class honesty : std::uint8_t { unknown, honest, lies };

  atomic<honesty> mincore_{honesty::unknown};  // any thread; they all find the same
};

}  // namespace ldb::detail
