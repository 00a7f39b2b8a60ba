#include "sched/run_queue.hpp"

#include <new>

#include "base/race_detector.hpp"

namespace ldb::detail {

run_queue::run_queue(std::uint32_t initial_capacity) : mask_{initial_capacity - 1}, ring_{nullptr} {
  rings_[0] = mapping{initial_capacity * sizeof(ring_slot)};
  if (!rings_[0]) throw std::bad_alloc{};
  slots_ = rings_[0].as<ring_slot>();
  ring_.store(rings_.data(), relaxed);
}

// Each stack is on a page that the TLB has lost, and a prefetch waits for that walk. Many in a row walk side by side.
[[gnu::noinline]] void run_queue::fetch_threads_from(std::uint32_t position) const noexcept {
  constexpr std::size_t stack_lines = 4;
  const auto fetch = [](std::uintptr_t address) { __builtin_prefetch(reinterpret_cast<const void*>(address), 1); };
  for (std::size_t offset = 0; offset < stack_lines * cache_line_bytes; offset += cache_line_bytes) {
    for (std::uint32_t step = 0; step < fetched_together; ++step) {
      const ring_slot& coming = slots_[(position + step) & mask_];
      fetch(reinterpret_cast<std::uintptr_t>(coming.context) + offset);
      if (offset < sizeof(thread_record)) fetch(coming.thread.load(relaxed) + offset);
    }
  }
}

// Closes the holes if they are half of the ring. Otherwise moves to a ring of twice the size.
[[gnu::cold, gnu::noinline]] bool run_queue::make_room() noexcept {
  const race_detector::hidden own_work;
  trim();
  const std::uint32_t head = head_.load(relaxed);
  const std::uint32_t tail = tail_.load(relaxed);
  const std::uint32_t capacity = mask_ + 1;
  if (tail - head < capacity) return true;

  std::uint32_t filled = 0;
  for (std::uint32_t index = 0; index < capacity; ++index) filled += slots_[index].thread.load(relaxed) != 0 ? 1 : 0;
  if (filled <= capacity / 2) {
    std::uint32_t kept = head;
    for (std::uint32_t position = head; position != tail; ++position) {
      const entry moved = take_as_owner(slots_[position & mask_].thread);
      if (moved == 0) continue;
      thread_in(moved)->queue_position.store(kept, relaxed);
      slots_[kept++ & mask_].thread.store(moved, release);
    }
    tail_.store(kept, release);
    return true;
  }

  const mapping& old = *ring_.load(relaxed);
  mapping& larger = rings_[static_cast<std::size_t>(&old - rings_.data()) + 1];
  larger = mapping{2 * old.size()};
  if (!larger) return false;
  const std::uint32_t larger_mask = 2 * capacity - 1;
  for (std::uint32_t position = head; position != tail; ++position)
    larger.as<ring_slot>()[position & larger_mask].thread.store(take_as_owner(slots_[position & mask_].thread),
                                                                relaxed);
  slots_ = larger.as<ring_slot>();
  mask_ = larger_mask;
  ring_.store(&larger, release);
  old.discard();
  return true;
}

std::size_t run_queue::steal(std::span<thread_record*> stolen) noexcept {
  const std::uint32_t available = ring_backlog();
  const std::size_t wanted = std::min<std::size_t>(stolen.size(), available);
  const mapping& ring = *ring_.load(acquire);
  const auto capacity = static_cast<std::uint32_t>(ring.size() / sizeof(ring_slot));
  const std::uint32_t head = head_.load(relaxed);
  const std::uint32_t length = std::min(tail_.load(acquire) - head, capacity);

  // While the owner is stuck, earlier thefts leave a growing run of holes at the head. Start behind it, and wrap
  // around.
  constexpr std::uint32_t short_scan = 1024;
  const std::uint32_t skipped = length > available + short_scan ? length - available : 0;

  std::size_t count = 0;
  for (std::uint32_t step = 0; step < length && count < wanted; ++step) {
    const std::uint32_t offset = skipped + step < length ? skipped + step : skipped + step - length;
    if (thread_record* const thread = take_as_thief(ring.as<ring_slot>()[(head + offset) & (capacity - 1)].thread))
      stolen[count++] = thread;
  }
  if (count > 0) stolen_.fetch_add(static_cast<std::uint32_t>(count), release);
  return count;
}

}  // namespace ldb::detail
