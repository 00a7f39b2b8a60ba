#include <ldb/this_thread.hpp>

#include "runtime/waiting.hpp"

namespace ldb {

[[gnu::flatten]] void detail::yield() noexcept { yield_thread(); }

result<void> detail::sleep(deadline until) noexcept {
  if (fails_as_cancelled()) return errc::cancelled;
  pending_wait wait;
  if (wait.park({trace::reason::sleep}, to_instant(until), true) == outcome::cancelled) return errc::cancelled;
  return {};
}

thread_id this_thread::id() noexcept { return detail::current_thread().id; }

int this_thread::worker() noexcept {
  const detail::worker* const here = detail::worker::current();
  return here != nullptr ? static_cast<int>(here->index()) : -1;
}

bool this_thread::cancelled() noexcept { return detail::is_cancelled(); }

}  // namespace ldb
