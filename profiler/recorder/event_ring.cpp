#include "profiler/recorder/event_ring.hpp"

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace ldb::detail {

constexpr std::size_t min_ring_events = 8;

event_ring::event_ring(std::size_t bytes, std::uint16_t worker)
    : capacity_{std::max(bytes / sizeof(trace::event), min_ring_events)},
      memory_{capacity_ * sizeof(trace::event)},
      events_{memory_.as<trace::event>()},
      worker_{worker} {
  if (!memory_) throw std::system_error{errno, std::generic_category(), "no memory for LDB_BUFFER"};
}

void event_ring::try_to_end_gap(std::uint64_t time) noexcept {
  if (written_.load(relaxed) - released_.load(acquire) > capacity_ / 2) return;
  store({.time = time, .kind = trace::event_kind::loss_end, .object = std::exchange(lost_in_gap_, 0)});
}

[[gnu::noinline]] void event_ring::push_near_full(trace::event happened) noexcept {
  if (is_losing()) try_to_end_gap(happened.time);
  if (!is_losing()) {
    write_limit_ = released_.load(acquire) + capacity_ - 1;
    if (written_.load(relaxed) < write_limit_) return store(happened);
    store({.time = happened.time, .kind = trace::event_kind::loss_begin});
  }
  ++lost_in_gap_;
  add_as_owner(lost_, 1);
}

}  // namespace ldb::detail
