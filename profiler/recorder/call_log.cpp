#include "profiler/recorder/call_log.hpp"

#include <algorithm>
#include <bit>

#include "profiler/recorder/thread_words.hpp"

namespace ldb::detail {

extern "C" {
[[gnu::used]] constinit thread_local thread_words ldb_frames{};
constinit atomic<std::uint8_t> ldb_frame_levels{0};
}

call_log::call_log(std::size_t bytes, const tick_clock& clock, code_range links) noexcept
    : mask_{std::bit_floor(std::max<std::size_t>(bytes / sizeof(logged_call), 16)) - 1},
      links_{links},
      counts_cycles_{clock.counts_cycles()},
      memory_{(mask_ + 1) * sizeof(logged_call)} {
  entries_ = memory_.as<logged_call>();

  static_assert(
      offsetof(call_log, written_) == LDB_LOG_WRITTEN && offsetof(call_log, lost_) == LDB_LOG_LOST &&
      offsetof(call_log, mask_) == LDB_LOG_MASK && offsetof(call_log, entries_) == LDB_LOG_ENTRIES &&
      offsetof(call_log, links_) == LDB_LOG_LINK_CODE_START && offsetof(call_log, is_busy_) == LDB_LOG_IS_BUSY &&
      offsetof(call_log, counts_cycles_) == LDB_LOG_COUNTS_CYCLES && offsetof(call_log, read_) == LDB_LOG_READ);
  static_assert(sizeof(logged_call) == LDB_ENTRY_BYTES && offsetof(logged_call, end) == LDB_ENTRY_END &&
                offsetof(logged_call, function) == LDB_ENTRY_FUNCTION &&
                offsetof(logged_call, caller) == LDB_ENTRY_CALLER && offsetof(logged_call, thread) == LDB_ENTRY_THREAD);
}

}  // namespace ldb::detail
