// The state is a count of readers, a writer bit, and a contended bit. While that is set, the fast paths fail, so every
// change is made under the queue's lock, and the lock is handed to the waiters in order.
#include <ldb/shared_mutex.hpp>

#include "runtime/waiting.hpp"

namespace ldb {
namespace {

using detail::sharing;

constexpr std::uint32_t contended = 1;
constexpr std::uint32_t writer = 2;
constexpr std::uint32_t reader = 4;

struct mode_waiter : detail::waiter {
  sharing mode{};
};

constexpr std::uint32_t share_of(sharing mode) noexcept { return mode == sharing::shared ? reader : writer; }

constexpr bool admits(std::uint32_t state, sharing mode) noexcept {
  return (state & (mode == sharing::shared ? writer : ~contended)) == 0;
}

}  // namespace

bool shared_mutex::take(sharing mode) noexcept {
  for (std::uint32_t seen = state_.load(detail::relaxed); (seen & contended) == 0 && admits(seen, mode);)
    if (state_.compare_exchange_weak(seen, seen + share_of(mode), detail::acquire, detail::relaxed)) return true;
  return false;
}

[[gnu::always_inline]] inline void shared_mutex::note_acquired(sharing mode) noexcept {
  // Writers publish the state, and readers the holder, so that one reader does not seem to follow another.
  detail::race_detector::receive(&state_);
  if (mode == sharing::exclusive) detail::race_detector::receive(&holder_);
  detail::count_lock(1);
  if (mode == sharing::exclusive || holder_.load(detail::relaxed) == 0)
    holder_.store(detail::running_thread_id(), detail::relaxed);
  if (detail::recording.load(detail::relaxed)) detail::record_acquire(this, name_.text(), mode);
}

bool shared_mutex::try_acquire(sharing mode) noexcept {
  if (!take(mode)) return false;
  note_acquired(mode);
  return true;
}

result<void> shared_mutex::wait_and_take(sharing mode, deadline until, cancellation cancel) noexcept {
  if (detail::fails_as_cancelled(cancel)) return errc::cancelled;
  if (try_acquire(mode)) return {};

  std::unique_lock guard{queue_.lock};
  const std::uint32_t seen = state_.fetch_or(contended, detail::acquire) & ~contended;
  if (queue_.waiters.empty() && admits(seen, mode)) {
    state_.store(seen + share_of(mode), detail::release);
    guard.unlock();
  } else {
    mode_waiter mine;
    mine.mode = mode;
    const auto why = mode == sharing::shared ? trace::reason::shared_lock : trace::reason::lock;
    const detail::outcome how = wait_in(queue_.waiters, guard, mine, point_at(why, this, name_), until, cancel);
    if (how != detail::outcome::woken) {
      admit_waiters(0);  // readers may have queued behind this writer
      return detail::to_result(how);
    }
  }
  note_acquired(mode);
  return {};
}

void shared_mutex::release(sharing mode) noexcept {
  detail::race_detector::publish(mode == sharing::exclusive ? static_cast<const void*>(&state_) : &holder_);
  detail::count_lock(-1);
  if (mode == sharing::exclusive || holder_.load(detail::relaxed) == detail::running_thread_id())
    holder_.store(0, detail::relaxed);
  if (detail::recording.load(detail::relaxed)) detail::record_release(this, mode);
  for (std::uint32_t seen = state_.load(detail::relaxed); (seen & contended) == 0;)
    if (state_.compare_exchange_weak(seen, seen - share_of(mode), detail::release, detail::relaxed)) return;
  admit_waiters(share_of(mode));
}

void shared_mutex::admit_waiters(std::uint32_t released) noexcept {
  detail::wakeups woken;
  const std::lock_guard guard{queue_.lock};
  std::uint32_t state = (state_.fetch_or(contended, detail::acquire) & ~contended) - released;
  while (auto* const next = static_cast<mode_waiter*>(queue_.waiters.front())) {
    // An abandoned writer must not hold up the readers behind it.
    if (!admits(state, next->mode) && !next->wait->thread().slot.is_abandoned()) break;
    queue_.waiters.remove(*next);
    if (woken.settle(*next)) state += share_of(next->mode);
  }
  state_.store(state | (queue_.waiters.empty() ? 0 : contended), detail::release);
}

}  // namespace ldb
