#include <ldb/mutex.hpp>

#include "base/race_detector.hpp"
#include "sched/worker.hpp"

namespace ldb::detail {

static_assert(static_cast<int>(sharing::shared) == static_cast<int>(trace::lock_mode::shared));

[[gnu::noinline]] void record_acquire(const void* lock, const char* name, sharing mode) noexcept {
  const race_detector::hidden own_work;
  if (!caller_records()) return;
  thread_state& state = *current_thread().state;
  record_event({.kind = trace::event_kind::lock_acquire,
                .detail = static_cast<std::uint8_t>(mode),
                .site = current_chain(state),
                .name = id_of_name(name),
                .thread = state.id,
                .object = reinterpret_cast<std::uintptr_t>(lock)});
}

[[gnu::noinline]] void record_release(const void* lock, sharing mode) noexcept {
  record_event({.kind = trace::event_kind::lock_release,
                .detail = static_cast<std::uint8_t>(mode),
                .thread = current_thread().id,
                .object = reinterpret_cast<std::uintptr_t>(lock)});
}

}  // namespace ldb::detail
