// One worker's deadlines, in a heap with four children to a node.
//
// A timing wheel would insert in constant time, but it moves whole slots at once, which with a million timers is a
// stall of its own. Here a deadline later than the others, which is the usual kind, also takes constant time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <ldb/detail/spin_lock.hpp>
#include <limits>
#include <span>
#include <vector>

#include "base/clock.hpp"
#include "sched/thread.hpp"

namespace ldb::detail {

// It lives on the waiting thread's stack.
struct timer {
  static constexpr std::size_t not_queued = std::numeric_limits<std::size_t>::max();

  thread_record* thread;
  wait_slot::ticket wait;
  std::size_t position = not_queued;  // under the heap's lock
};

// Only the owner adds. Any worker may remove, or take the timers that are due.
class timer_heap {
 public:
  struct expiry {
    thread_record* thread;
    instant due;
  };

  timer_heap() { entries_.reserve(256); }

  void add(timer& added, instant due);
  void remove(timer& removed) noexcept;  // it may have expired

  // Settles waits whose time has come, until `expired` is full. The caller must wake each of those threads.
  std::size_t settle_due(instant now, std::span<expiry> expired) noexcept;

  instant earliest() const noexcept { return earliest_.load(relaxed); }
  std::size_t size() const noexcept;

 private:
  struct entry {
    instant due;
    timer* owner;
  };

  static constexpr std::size_t children = 4;

  void erase(std::size_t position) noexcept;
  void settle_into_place(std::size_t hole, entry moving) noexcept;
  void put(std::size_t position, entry value) noexcept {
    entries_[position] = value;
    value.owner->position = position;
  }

  mutable spin_lock lock_;
  atomic<instant> earliest_{never};
  std::vector<entry> entries_;
};

}  // namespace ldb::detail
