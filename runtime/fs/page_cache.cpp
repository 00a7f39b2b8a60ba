#include "runtime/fs/page_cache.hpp"

#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace ldb::detail {
namespace {

constexpr std::uint64_t cache_page_bytes = 4096;
constexpr std::size_t sample_distance = 128 << 10;  // what the kernel reads ahead by default
constexpr std::uint64_t beyond_any_file = std::uint64_t{1} << 60;

// cachestat(2) came with Linux 6.5, and the headers may be older.
constexpr long cachestat_call = 451;
struct cache_range {
  std::uint64_t offset, size;
};
struct cache_counts {
  std::uint64_t cached, dirty, under_writeback, evicted, recently_evicted;
};

std::size_t pages_touched(std::uint64_t offset, std::size_t size) noexcept {
  return (offset + size - 1) / cache_page_bytes - offset / cache_page_bytes + 1;
}

bool mincore_finds(int number, std::uint64_t offset, std::size_t size) noexcept {
  std::array<unsigned char, page_cache_probe::longest_range / cache_page_bytes + 1> present;
  const std::size_t pages = pages_touched(offset, size);
  const std::size_t length = pages * cache_page_bytes;
  const auto start = static_cast<off_t>(offset - offset % cache_page_bytes);
  void* const mapped = mmap(nullptr, length, PROT_NONE, MAP_PRIVATE, number, start);
  if (mapped == MAP_FAILED) return false;
  const bool answered = mincore(mapped, length, present.data()) == 0;
  munmap(mapped, length);
  return answered && std::all_of(present.begin(), present.begin() + pages, [](unsigned char page) { return page & 1; });
}

bool reads_at_once(int number, std::uint64_t offset) noexcept {
  char byte = 0;
  const iovec into{&byte, 1};
  return preadv2(number, &into, 1, static_cast<off_t>(offset), RWF_NOWAIT) == 1;
}

bool samples_find(int number, std::uint64_t offset, std::size_t size) noexcept {
  for (std::size_t skipped = 0; skipped < size; skipped += sample_distance)
    if (!reads_at_once(number, offset + skipped)) return false;
  return reads_at_once(number, offset + size - 1);
}

}  // namespace

bool page_cache_probe::holds(int number, std::uint64_t offset, std::size_t size) noexcept {
  const cache_range range{offset, size};
  cache_counts counts{};
  if (syscall(cachestat_call, number, &range, &counts, 0) != 0)
    return holds_by_mapping(number, offset, size) ||
           (mincore_.load(relaxed) == honesty::lies && samples_find(number, offset, size));
  if (counts.cached < pages_touched(offset, size)) return false;

  // It also counts the pages that are still being read ahead, and those are the last ones.
  if (reads_at_once(number, offset + size - 1)) return true;
  return errno == EOPNOTSUPP && holds_by_mapping(number, offset, size);
}

bool page_cache_probe::holds_by_mapping(int number, std::uint64_t offset, std::size_t size) noexcept {
  // Where mincore() will not tell, it claims every page, even one that cannot exist.
  if (mincore_.load(relaxed) == honesty::unknown)
    mincore_.store(mincore_finds(number, beyond_any_file, 1) ? honesty::lies : honesty::honest, relaxed);
  return mincore_.load(relaxed) == honesty::honest && mincore_finds(number, offset, size);
}

}  // namespace ldb::detail
