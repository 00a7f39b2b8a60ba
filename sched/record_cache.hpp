#pragma once

#include <array>
#include <cstddef>
#include <cstdlib>
#include <new>
#include <utility>

namespace ldb::detail {

// One worker's spare blocks for threads' records. A loop of spawn and join frees the only block of its size again and
// again, which is an allocator's slow path.
class record_cache {
 public:
  static constexpr std::size_t unit = 16;  // sizes are multiples of it

  // Under a sanitizer it keeps nothing, so that a late use of a record is still caught.
  explicit record_cache(bool enabled) noexcept : most_kept_{enabled ? 32U : 0U} {}
  record_cache(const record_cache&) = delete;
  record_cache& operator=(const record_cache&) = delete;
  ~record_cache() {
    for (std::size_t size = 0; size < shelves_.size(); ++size)
      while (void* const block = take(size * unit)) std::free(block);
  }

  void* take(std::size_t bytes) noexcept {
    if (bytes / unit >= shelves_.size()) return nullptr;
    shelf& spares = shelves_[bytes / unit];
    if (spares.first == nullptr) return nullptr;
    --spares.count;
    return std::exchange(spares.first, spares.first->next);
  }

  [[nodiscard]] bool keep(void* block, std::size_t bytes) noexcept {
    if (bytes / unit >= shelves_.size() || shelves_[bytes / unit].count == most_kept_) return false;
    shelf& spares = shelves_[bytes / unit];
    spares.first = ::new (block) spare{spares.first};
    ++spares.count;
    return true;
  }

 private:
  struct spare {
    spare* next;
  };

  struct shelf {
    spare* first = nullptr;
    unsigned count = 0;
  };

  const unsigned most_kept_;
  std::array<shelf, 17> shelves_{};
};

}  // namespace ldb::detail
