// How each wait of one thread ends. Wakers, a timer and a canceller may race with each other, and with the thread
// itself, which publishes its wait before it has left its stack.
//
//                 try_park()                     settle(), cancel()
//     open  ------------------------>  parked  ----------------------.
//       | settle()                                                   |
//       v         try_park()                        release()        v
//     held  ------------------------>  held and parked  ------->  runnable
//       | release()                                                  ^
//       v                               try_park()                   |
//     settled  ------------------------------------------------------'
//
// 1. One settle() succeeds for each wait, and only its caller, or try_park(), makes the thread runnable. Otherwise the
//    thread would run twice.
// 2. The thread does not go on before that caller's release(). So a waker can settle under a primitive's lock, hand
//    over an item, unlock, and only then let the waiter return and perhaps destroy the primitive.
// 3. Waits are numbered, and the word holds the number of the last one settled. So a new wait needs no write, which
//    could erase a cancel() that came at the same moment.
// 4. Whoever knows a wait's ticket finds it under a lock that the thread takes before it returns, unless that very
//    party woke it. So no ticket outlives its wait.
#pragma once

#include <cstdint>
#include <ldb/detail/atomic.hpp>

#include "profiler/format/event.hpp"

namespace ldb::detail {

using trace::outcome;

class wait_slot {
 public:
  enum class ticket : std::uint32_t {};

  enum class parking {
    parked,
    already_settled,  // the caller makes the thread runnable
    cancelled_now,    // likewise; it was cancelled before it could park
  };

  // The thread's own calls.

  ticket next_ticket() const noexcept { return ticket{(word_.load(relaxed) & number_mask) + first_number}; }
  bool cancel_requested() const noexcept { return (word_.load(acquire) & cancel_bit) != 0; }
  outcome last_outcome() const noexcept { return static_cast<outcome>(word_.load(relaxed) & outcome_mask); }

  // Once the thread has left its stack. After `parked`, it may be running elsewhere, or gone.
  [[nodiscard]] parking try_park(ticket wait, bool cancellable) noexcept {
    for (std::uint32_t seen = word_.load(acquire);;) {
      if (is_settled(seen, wait)) {
        if ((seen & held_bit) == 0) return parking::already_settled;
        if (swap(seen, seen | parked_bit)) return parking::parked;
      } else if (cancellable && (seen & cancel_bit) != 0) {
        if (swap(seen, settled(seen, outcome::cancelled))) return parking::cancelled_now;
      } else if (swap(seen, seen | parked_bit | (cancellable ? cancellable_bit : 0))) {
        return parking::parked;
      }
    }
  }

  // Anyone's calls. After a settle() or cancel() that returned true, the caller must call release().

  bool is_settled(ticket wait) const noexcept { return is_settled(word_.load(relaxed), wait); }

  [[nodiscard]] bool settle(ticket wait, outcome how) noexcept {
    for (std::uint32_t seen = word_.load(relaxed); !is_settled(seen, wait) && (seen & abandoned_bit) == 0;)
      if (swap(seen, settled(seen, how) | ((seen & parked_bit) != 0 ? 0 : held_bit))) return true;
    return false;
  }

  // Lasts for the thread's life. True if it also ended a wait.
  [[nodiscard]] bool cancel() noexcept {
    for (std::uint32_t seen = word_.load(relaxed);;) {
      const bool ends_wait = (seen & (cancellable_bit | abandoned_bit)) == cancellable_bit;
      if (swap(seen, (ends_wait ? settled(seen, outcome::cancelled) : seen) | cancel_bit)) return ends_wait;
    }
  }

  // True if the caller must make the thread runnable. Otherwise it may be running, or gone.
  [[nodiscard]] bool release() noexcept {
    if ((word_.load(relaxed) & held_bit) == 0) return true;
    return (word_.fetch_and(~(held_bit | parked_bit), acq_rel) & parked_bit) != 0;
  }

  // For a census. A word that is seen twice was of one wait.
  std::uint32_t word() const noexcept { return word_.load(acquire); }
  static bool is_waiting(std::uint32_t word) noexcept { return (word & (parked_bit | held_bit)) == parked_bit; }

  // For a thread that will never run again. Wakers pass it over, so that it takes no wake-up from a live thread.
  void abandon() noexcept { word_.fetch_or(abandoned_bit, relaxed); }
  bool is_abandoned() const noexcept { return (word_.load(relaxed) & abandoned_bit) != 0; }

 private:
  static constexpr std::uint32_t outcome_mask = 3;
  static constexpr std::uint32_t parked_bit = 1U << 2;
  static constexpr std::uint32_t cancellable_bit = 1U << 3;  // parked, in an open wait that cancel() may end
  static constexpr std::uint32_t held_bit = 1U << 4;
  static constexpr std::uint32_t cancel_bit = 1U << 5;
  static constexpr std::uint32_t abandoned_bit = 1U << 6;
  static constexpr std::uint32_t first_number = 1U << 7;
  static constexpr std::uint32_t number_mask = ~(first_number - 1);

  static bool is_settled(std::uint32_t word, ticket wait) noexcept { return ticket{word & number_mask} == wait; }

  static std::uint32_t settled(std::uint32_t word, outcome how) noexcept {
    return ((word & (number_mask | cancel_bit | abandoned_bit)) + first_number) | static_cast<std::uint32_t>(how);
  }

  bool swap(std::uint32_t& seen, std::uint32_t wanted) noexcept {
    return word_.compare_exchange_weak(seen, wanted, acq_rel, acquire);
  }

  atomic<std::uint32_t> word_{0};
};

}  // namespace ldb::detail
