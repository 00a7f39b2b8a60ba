#include "profiler/recorder/intern_table.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <functional>
#include <memory>
#include <mutex>

namespace ldb::detail {

intern_table::intern_table(std::uint32_t capacity) noexcept
    : slot_count_{std::bit_ceil(2 * std::size_t{capacity})},
      slots_{slot_count_ * sizeof(atomic<std::uint32_t>)},
      entries_{static_cast<entry*>(std::calloc(std::size_t{capacity} + 1, sizeof(entry)))},
      capacity_{slots_ && entries_ ? capacity : 0} {}

intern_table::~intern_table() {
  for (std::uint32_t number = size(); number > 0; --number) std::free(const_cast<char*>(at(number).data()));
  std::free(entries_);
}

std::uint32_t intern_table::find(std::string_view bytes, std::size_t hash, std::size_t& slot) const noexcept {
  for (slot = hash;; ++slot) {
    slot &= slot_count_ - 1;
    const std::uint32_t number = slots_.as<atomic<std::uint32_t>>()[slot].load(acquire);
    if (number == 0) return 0;
    const entry& known = entries_[number];
    if (known.hash == hash && known.bytes == bytes) return number;
  }
}

std::uint32_t intern_table::intern(std::string_view bytes, std::uint32_t limit) noexcept {
  if (capacity_ == 0) return 0;
  const std::size_t hash = std::hash<std::string_view>{}(bytes);
  std::size_t slot = 0;
  if (const std::uint32_t known = find(bytes, hash, slot)) return known;
  const auto is_full = [&] { return size() >= std::min(limit, capacity_); };
  if (limit == 0) return 0;
  if (is_full()) {
    // These very bytes may have come in meanwhile. Only the newest entry can still lack its slot.
    const std::uint32_t newest = size();
    return at(newest) == bytes ? newest : find(bytes, hash, slot);
  }

  // Outside the lock, for the allocator may have a zone, whose name comes here too.
  std::unique_ptr<char, void (*)(void*)> copy{static_cast<char*>(std::calloc(bytes.size() + 1, 1)), std::free};
  const std::lock_guard lock{adding_};
  if (const std::uint32_t known = find(bytes, hash, slot)) return known;
  if (!copy || is_full()) return 0;
  bytes.copy(copy.get(), bytes.size());
  const std::uint32_t number = size() + 1;
  entries_[number] = {hash, {copy.release(), bytes.size()}};
  size_.store(number, release);  // first, so that whoever can find the number sees it counted
  slots_.as<atomic<std::uint32_t>>()[slot].store(number, release);
  return number;
}

}  // namespace ldb::detail
