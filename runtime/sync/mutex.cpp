// unlock() wakes the first waiter and frees the lock, and the waiter then competes for it. Handing the lock over each
// time would make every acquisition cost a switch once a queue has formed.
//
// 1. `contended` is set, under the queue's lock, before a waiter joins the queue, and only an unlock that finds the
//    queue empty clears it. So no unlock takes the fast path past a waiter.
// 2. A waiter that was woken always tries the lock again before it gives up. If that fails, the holder's unlock wakes
//    the next one. So a time-out swallows no wake-up.
#include <ldb/mutex.hpp>

#include "runtime/waiting.hpp"
#include "sched/scheduler.hpp"

namespace ldb {
namespace {

using namespace detail;

constexpr std::int64_t overtaken_too_long = millisecond;
constexpr int spin_looks = 8;
constexpr int pauses_between_looks = 8;

struct lock_waiter : waiter {
  bool wants_hand_off = false;
};

}  // namespace

result<void> mutex::lock_slowly(deadline until, cancellation mode) noexcept {
  if (fails_as_cancelled(mode)) return errc::cancelled;
  const auto taken = [this] {
    race_detector::receive(&state_);
    return result<void>{};
  };
  instant first_overtaken = never;
  for (bool was_woken = false;; was_woken = true) {
    if (take() || take_by_spinning()) return taken();

    lock_waiter mine;
    if (was_woken) {
      const instant now = monotonic_now();
      first_overtaken = std::min(first_overtaken, now);
      mine.wants_hand_off = now - first_overtaken >= overtaken_too_long;
    }

    std::unique_lock guard{queue_.lock};
    if ((state_.fetch_or(locked | contended, acquire) & locked) == 0) return taken();
    const outcome how = wait_in(queue_.waiters, guard, mine, point_at(trace::reason::lock, this, name_), until, mode,
                                was_woken ? queue_end::front : queue_end::back);
    if (how != outcome::woken) return to_result(how);
    if (mine.wants_hand_off) return taken();
  }
}

// Worth it only if the holder can be running elsewhere, and nobody is queued already.
bool mutex::take_by_spinning() noexcept {
  const worker* const here = worker::current();
  if (here != nullptr && (here->owner().size() == 1 || here->owner().settings().cpus == 1)) return false;
  for (int look = 0; look < spin_looks; ++look) {
    const std::uint32_t state = state_.load(relaxed);
    if ((state & locked) == 0 && take()) return true;
    if ((state & contended) != 0) break;
    for (int pause = 0; pause < pauses_between_looks; ++pause) cpu_relax();
  }
  return false;
}

void mutex::unlock_slowly() noexcept {
  race_detector::publish(&state_);
  wakeups woken;
  const std::lock_guard guard{queue_.lock};
  const auto* const next = static_cast<lock_waiter*>(woken.take_one(queue_.waiters));
  const bool hand_off = next != nullptr && next->wants_hand_off;
  state_.store((hand_off ? std::uint32_t{locked} : 0) | (queue_.waiters.empty() ? 0 : std::uint32_t{contended}),
               release);
}

}  // namespace ldb
