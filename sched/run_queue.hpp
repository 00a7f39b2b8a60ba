// One worker's runnable threads: a ring in first-in, first-out order, and one slot that goes ahead of it.
//
// In the usual work-stealing queues, whoever advances an index owns the entry. Here whoever empties the *slot* owns it,
// and only the owner moves the indices. That lets join() take its child out of the middle, which is what makes fork and
// join run depth-first, and lets thieves pass over pinned threads.
//
// 1. Only the owner fills a slot, and every filled slot lies between head and tail. So no thread is lost.
// 2. A slot that is not pinned is emptied by one atomic exchange. So no thread is taken twice.
// 3. Any thread found in any slot is runnable. So a thief may work from stale indices, or in a ring that was outgrown.
// 4. Nobody looks inside a thread before taking it, for it may have run and been freed by then.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <ldb/detail/atomic.hpp>
#include <span>

#include "base/mapping.hpp"
#include "sched/thread.hpp"

namespace ldb::detail {

class run_queue {
 public:
  explicit run_queue(std::uint32_t initial_capacity = 512);  // a power of two; throws std::bad_alloc

  // The owner's end.

  // False if the ring is full and there is no memory for a larger one.
  [[nodiscard]] bool push(thread_record& thread) noexcept {
    if (tail_.load(relaxed) - head_.load(relaxed) > mask_ && !make_room()) [[unlikely]]
      return false;
    const std::uint32_t tail = tail_.load(relaxed);
    thread.queue_position.store(tail, relaxed);
    if (!thread.pinned) add_as_owner(offered_, 1);
    slots_[tail & mask_].context = thread.context;
    slots_[tail & mask_].thread.store(entry_for(thread), release);
    tail_.store(tail + 1, release);
    return true;
  }

  thread_record* pop() noexcept {
    for (std::uint32_t head = head_.load(relaxed); head != tail_.load(relaxed);) {
      const entry taken = take_as_owner(slots_[head & mask_].thread);
      head_.store(++head, relaxed);
      if (taken == 0) continue;
      if (!is_pinned(taken)) add_as_owner(offered_, -1);
      __builtin_prefetch(thread_in(slots_[head & mask_].thread.load(relaxed)));
      if (head % fetched_together == 0 && tail_.load(relaxed) - head > long_queue) [[unlikely]]
        fetch_threads_from(head + fetched_together);
      return thread_in(taken);
    }
    return nullptr;
  }

  // Takes this very thread, if it is in the ring. The caller keeps its record alive.
  [[nodiscard]] bool take(thread_record& thread) noexcept {
    slot& place = slots_[thread.queue_position.load(relaxed) & mask_].thread;
    entry expected = entry_for(thread);
    if (place.load(relaxed) != expected) return false;
    if (thread.pinned) {
      place.store(0, relaxed);
    } else {
      if (!place.compare_exchange_strong(expected, 0, acquire, relaxed)) return false;
      add_as_owner(offered_, -1);
    }
    trim();
    return true;
  }

  // False if that slot is in use.
  [[nodiscard]] bool push_next(thread_record& thread) noexcept {
    if (next_.load(relaxed) != 0) return false;
    next_.store(entry_for(thread), release);
    return true;
  }

  thread_record* pop_next() noexcept { return thread_in(take_as_owner(next_)); }

  // It may be wrong where all that is left are the holes that thieves made.
  bool may_have_threads() const noexcept {
    return next_.load(relaxed) != 0 || head_.load(relaxed) != tail_.load(relaxed);
  }

  std::uint32_t length() const noexcept { return tail_.load(relaxed) - head_.load(relaxed); }  // with any holes

  bool has_threads() noexcept {
    trim();
    return may_have_threads();
  }

  // The thieves' end.

  // How many threads could be stolen. Exact when nothing is changing.
  std::uint32_t backlog() const noexcept {
    const entry next = next_.load(relaxed);
    return ring_backlog() + (next != 0 && !is_pinned(next) ? 1 : 0);
  }

  // Takes the oldest threads from the ring, and gives their number.
  std::size_t steal(std::span<thread_record*> stolen) noexcept;

  thread_record* steal_next() noexcept { return take_as_thief(next_); }

 private:
  using entry = std::uintptr_t;  // zero, or a thread's address, plus one if it is pinned
  using slot = atomic<entry>;

  struct ring_slot {
    slot thread;
    const void* context;  // the owner's. A hint, for nobody may look inside the thread
  };

  static constexpr std::uint32_t fetched_together = 16;
  static constexpr std::uint32_t long_queue = 128;  // whose threads come back to cold caches

  static entry entry_for(const thread_record& thread) noexcept {
    return reinterpret_cast<entry>(&thread) + (thread.pinned ? 1 : 0);
  }
  static bool is_pinned(entry value) noexcept { return (value & 1) != 0; }
  static thread_record* thread_in(entry value) noexcept { return reinterpret_cast<thread_record*>(value & ~entry{1}); }

  static entry take_as_owner(slot& place) noexcept {
    const entry seen = place.load(relaxed);
    if (seen == 0) return 0;
    if (!is_pinned(seen)) return place.exchange(0, acquire);
    place.store(0, relaxed);
    return seen;
  }

  static thread_record* take_as_thief(slot& place) noexcept {
    entry seen = place.load(relaxed);
    const bool taken = seen != 0 && !is_pinned(seen) && place.compare_exchange_strong(seen, 0, acquire, relaxed);
    return taken ? thread_in(seen) : nullptr;
  }

  std::uint32_t ring_backlog() const noexcept {
    const std::uint32_t stolen = stolen_.load(acquire);
    return static_cast<std::uint32_t>(std::max(static_cast<std::int32_t>(offered_.load(relaxed) - stolen), 0));
  }

  // Drops the holes at both ends.
  void trim() noexcept {
    std::uint32_t head = head_.load(relaxed);
    std::uint32_t tail = tail_.load(relaxed);
    while (head != tail && slots_[(tail - 1) & mask_].thread.load(relaxed) == 0) --tail;
    while (head != tail && slots_[head & mask_].thread.load(relaxed) == 0) ++head;
    head_.store(head, relaxed);
    tail_.store(tail, relaxed);
  }

  void fetch_threads_from(std::uint32_t position) const noexcept;
  bool make_room() noexcept;

  // The owner writes these.
  alignas(cache_line_bytes) atomic<std::uint32_t> head_{0};
  atomic<std::uint32_t> tail_{0};
  atomic<std::uint32_t> offered_{0};  // stealable threads pushed, less those that the owner took back
  std::uint32_t mask_;
  ring_slot* slots_ = nullptr;
  slot next_{0};
  atomic<const mapping*> ring_;

  alignas(cache_line_bytes) atomic<std::uint32_t> stolen_{0};  // thieves write this
  std::array<mapping, 30> rings_;                              // the outgrown ones stay mapped for thieves, as zeros
};

}  // namespace ldb::detail
