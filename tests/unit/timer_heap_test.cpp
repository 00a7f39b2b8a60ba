#include "sched/timer_heap.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <array>
#include <deque>
#include <set>

#include "base/random.hpp"

namespace ldb::detail {
namespace {

struct sleeper {
  thread_record thread;
  timer deadline{&thread, thread.slot.next_ticket()};
  instant due = 0;
};

std::vector<timer_heap::expiry> settle_all(timer_heap& heap, instant now) {
  std::vector<timer_heap::expiry> all;
  std::array<timer_heap::expiry, 3> batch{};
  while (const std::size_t count = heap.settle_due(now, batch))
    all.insert(all.end(), batch.begin(), batch.begin() + count);
  return all;
}

RC_GTEST_PROP(timer_heap, expires_exactly_what_is_due_and_not_removed, (const std::vector<std::uint16_t>& moves)) {
  timer_heap heap;
  std::deque<sleeper> sleepers;
  std::set<std::pair<instant, thread_record*>> model;
  for (const std::uint16_t move : moves) {
    const instant value = move / 8;
    if (move % 8 < 5) {
      sleeper& added = sleepers.emplace_back();
      heap.add(added.deadline, added.due = value);
      model.emplace(value, &added.thread);
    } else if (move % 8 < 7 && !sleepers.empty()) {
      sleeper& removed = sleepers[static_cast<std::size_t>(value) % sleepers.size()];
      heap.remove(removed.deadline);
      model.erase({removed.due, &removed.thread});
    } else {
      for (const auto& [thread, due] : settle_all(heap, value)) {
        RC_ASSERT(due <= value && due == model.begin()->first);
        RC_ASSERT(model.erase({due, thread}) == 1U);
      }
      RC_ASSERT(heap.earliest() > value);
    }
    RC_ASSERT(heap.earliest() == (model.empty() ? never : model.begin()->first));
  }
}

TEST(timer_heap, passes_over_a_wait_that_was_woken) {
  timer_heap heap;
  sleeper woken;
  heap.add(woken.deadline, 5);
  ASSERT_TRUE(woken.thread.slot.settle(woken.deadline.wait, outcome::woken));
  EXPECT_TRUE(settle_all(heap, 10).empty());
  EXPECT_EQ(heap.size(), 0U);
}

TEST(timer_heap, orders_a_million_timers) {
  std::vector<sleeper> sleepers(1'000'000);
  timer_heap heap;
  fast_random random{1};
  for (sleeper& each : sleepers) heap.add(each.deadline, random.below(1U << 30));
  for (std::size_t index = 0; index < sleepers.size(); index += 2) heap.remove(sleepers[index].deadline);
  const std::vector<timer_heap::expiry> expired = settle_all(heap, 1U << 30);
  EXPECT_EQ(expired.size(), sleepers.size() / 2);
  EXPECT_TRUE(std::ranges::is_sorted(expired, {}, &timer_heap::expiry::due));
}

}  // namespace
}  // namespace ldb::detail
