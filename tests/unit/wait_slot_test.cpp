#include "sched/wait_slot.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>

namespace ldb::detail {
namespace {

using parking = wait_slot::parking;

// Each step is one atomic operation, so running them in every order covers every race among the four parties.
TEST(wait_slot, makes_the_thread_runnable_once_in_every_order) {
  enum step { park, waker, timer, canceller };
  for (const bool cancellable : {false, true}) {
    std::array steps{park, waker, waker, timer, timer, canceller, canceller};  // the second of each releases
    do {
      wait_slot slot;
      const wait_slot::ticket wait = slot.next_ticket();
      std::array<int, 4> taken{};
      std::array<bool, 4> owes_release{};
      std::vector<outcome> winners;
      int made_runnable = 0;
      for (const step next : steps) {
        bool runnable = false;
        if (next == park) {
          const parking result = slot.try_park(wait, cancellable);
          runnable = result != parking::parked;
          if (result == parking::cancelled_now) winners.push_back(outcome::cancelled);
        } else if (taken[next]++ == 0) {
          const outcome how = next == waker ? outcome::woken : next == timer ? outcome::timed_out : outcome::cancelled;
          owes_release[next] = next == canceller ? slot.cancel() : slot.settle(wait, how);
          if (owes_release[next]) winners.push_back(how);
        } else if (std::exchange(owes_release[next], false)) {
          runnable = slot.release();
        }
        taken[park] += next == park ? 1 : 0;
        made_runnable += runnable ? 1 : 0;
        ASSERT_FALSE(runnable && taken[park] == 0) << "it is still on its stack";
        ASSERT_FALSE(runnable && std::ranges::count(owes_release, true) > 0) << "its waker is not done";
      }
      ASSERT_EQ(made_runnable, 1);
      ASSERT_EQ(winners, std::vector{slot.last_outcome()});
      ASSERT_TRUE(cancellable || slot.last_outcome() != outcome::cancelled);
      ASSERT_TRUE(slot.cancel_requested());
      ASSERT_EQ(slot.try_park(slot.next_ticket(), true), parking::cancelled_now);
    } while (std::ranges::next_permutation(steps).found);
  }
}

TEST(wait_slot, works_on_when_its_numbers_wrap_around) {
  wait_slot slot;
  std::uint32_t failures = 0;
  for (std::uint32_t round = 0; round < (1U << 25) + 10; ++round) {
    const wait_slot::ticket wait = slot.next_ticket();
    const bool right = slot.try_park(wait, true) == parking::parked && slot.settle(wait, outcome::closed) &&
                       !slot.settle(wait, outcome::woken) && slot.release();
    failures += right ? 0 : 1;
  }
  EXPECT_EQ(failures, 0U);
}

TEST(wait_slot, takes_no_wake_up_once_abandoned) {
  wait_slot slot;
  const wait_slot::ticket wait = slot.next_ticket();
  ASSERT_EQ(slot.try_park(wait, true), parking::parked);
  slot.abandon();
  EXPECT_FALSE(slot.settle(wait, outcome::woken));
  EXPECT_FALSE(slot.cancel());
}

}  // namespace
}  // namespace ldb::detail
