#include "sched/run_queue.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <deque>
#include <thread>
#include <vector>

#include "base/random.hpp"

namespace ldb::detail {
namespace {

constexpr std::uint32_t tiny = 4;

RC_GTEST_PROP(run_queue, behaves_like_a_deque, ()) {
  const auto moves = *rc::gen::scale(4, rc::gen::arbitrary<std::vector<std::uint16_t>>());
  std::deque<thread_record> threads;
  std::deque<thread_record*> model;
  run_queue queue{tiny};
  const auto is_stealable = [](const thread_record* thread) { return !thread->pinned; };

  for (const std::uint16_t move : moves) {
    const unsigned action = move % 8;
    if (action < 4) {
      threads.emplace_back().pinned = action == 0;
      RC_ASSERT(queue.push(threads.back()));
      model.push_back(&threads.back());
    } else if (action == 4) {
      RC_ASSERT(queue.pop() == (model.empty() ? nullptr : model.front()));
      if (!model.empty()) model.pop_front();
    } else if (action == 5) {
      thread_record* stolen = nullptr;
      queue.steal({&stolen, 1});
      const auto oldest = std::ranges::find_if(model, is_stealable);
      RC_ASSERT(stolen == (oldest == model.end() ? nullptr : *oldest));
      std::erase(model, stolen);
    } else if (!threads.empty()) {
      thread_record& wanted = threads[move / 8 % threads.size()];
      RC_ASSERT(queue.take(wanted) == (std::erase(model, &wanted) == 1));
    }
    RC_ASSERT(queue.backlog() == std::ranges::count_if(model, is_stealable));
  }
  RC_ASSERT(queue.has_threads() == !model.empty());
}

TEST(run_queue, keeps_a_pinned_thread_from_thieves_in_the_next_slot_too) {
  run_queue queue;
  thread_record pinned;
  thread_record other;
  pinned.pinned = true;
  ASSERT_TRUE(queue.push_next(pinned));
  EXPECT_FALSE(queue.push_next(other));
  EXPECT_EQ(queue.backlog(), 0U);
  EXPECT_EQ(queue.steal_next(), nullptr);
  EXPECT_EQ(queue.pop_next(), &pinned);
}

TEST(run_queue, can_be_emptied_by_thieves_while_its_owner_is_stuck) {
  std::vector<thread_record> threads(100'000);
  run_queue queue;
  for (thread_record& each : threads) ASSERT_TRUE(queue.push(each));
  for (thread_record& expected : threads) {
    thread_record* stolen = nullptr;
    ASSERT_EQ(queue.steal({&stolen, 1}), 1U);
    ASSERT_EQ(stolen, &expected);
  }
  EXPECT_FALSE(queue.has_threads());
}

TEST(run_queue, hands_out_each_thread_once_under_theft) {
  std::vector<thread_record> threads(400'000);
  std::vector<std::atomic<int>> taken(threads.size());
  std::atomic<int> stolen_pinned{0};
  run_queue queue{tiny};
  const auto count = [&](const thread_record* thread) {
    if (thread != nullptr) ++taken[static_cast<std::size_t>(thread - threads.data())];
  };

  {
    const auto steal = [&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        std::array<thread_record*, 4> room{queue.steal_next()};
        queue.steal(std::span{room}.subspan(1));
        for (const thread_record* each : room) {
          count(each);
          if (each != nullptr && each->pinned) ++stolen_pinned;
        }
      }
    };
    const std::jthread one{steal};
    const std::jthread two{steal};
    fast_random random{1};
    for (std::uint32_t index = 0; index < threads.size(); ++index) {
      thread_record& next = threads[index];
      next.pinned = random.below(8) == 0;
      ASSERT_TRUE((random.below(4) == 0 && queue.push_next(next)) || queue.push(next));
      const std::uint32_t action = random.below(8);
      if (action < 3) count(queue.pop());
      if (action == 3) count(queue.pop_next());
      if (thread_record& recent = threads[index - random.below(std::min(index + 1, 6U))];
          action > 4 && queue.take(recent))
        count(&recent);
    }
  }
  count(queue.pop_next());
  while (queue.has_threads()) count(queue.pop());

  EXPECT_EQ(std::ranges::count_if(taken, [](const auto& times) { return times != 1; }), 0);
  EXPECT_EQ(stolen_pinned, 0);
  EXPECT_EQ(queue.backlog(), 0U);
}

}  // namespace
}  // namespace ldb::detail
