#include <memory>
#include <stdexcept>

#include "tests/runtime/harness.hpp"

namespace ldb::test {
namespace {

void fail(const char* message) { throw std::runtime_error{message}; }

void wait_to_be_cancelled(std::atomic<int>* cancelled) {
  if (sleep_for(patience) == errc::cancelled) ++*cancelled;
}

THREAD_TEST(scope, joins_its_threads_when_it_ends) {
  in_mixed_parallel(3, [](int) {
    std::atomic<int> done{0};
    {
      scope threads;
      for (int index = 0; index < 20; ++index) threads.spawn([&] { done += sleep_for(1ms) ? 1 : 0; });
    }
    EXPECT_EQ(done, 20);
  });
}

THREAD_TEST(scope, takes_options_and_arguments_and_drops_results) {
  int worker = -1;
  scope threads;
  threads.spawn(
      {.pinned = true, .worker = 1}, [&](std::unique_ptr<int> base) { return worker = *base + this_thread::worker(); },
      std::make_unique<int>(100));
  threads.join();
  EXPECT_EQ(worker, 100 + 1 % stats().workers);
}

THREAD_TEST(scope, has_destroyed_closures_and_locals_when_join_returns) {
  std::atomic<int> alive{0};
  const local<std::optional<counted>> kept;
  scope threads;
  for (int index = 0; index < 50; ++index)
    threads.spawn({.worker = index}, [&, held = counted{alive}] { kept->emplace(alive); });
  threads.join();
  EXPECT_EQ(alive, 0);
}

THREAD_TEST(scope, rethrows_the_first_exception_and_cancels_the_rest) {
  std::atomic<int> cancelled{0};
  scope threads;
  threads.spawn(wait_to_be_cancelled, &cancelled);
  threads.spawn([&] {
    wait_to_be_cancelled(&cancelled);
    fail("second");
  });
  threads.spawn(fail, "first");
  threads.spawn(wait_to_be_cancelled, &cancelled);
  EXPECT_EQ(thrown_by([&] { threads.join(); }), "first");
  EXPECT_EQ(cancelled, 3);
  EXPECT_FALSE(this_thread::cancelled());

  threads.spawn([] { EXPECT_OK(sleep_for(100us)) << "after a join the scope is as new"; });
  EXPECT_NO_THROW(threads.join());
}

THREAD_TEST(scope, cancels_the_rest_before_anyone_joins) {
  std::atomic<int> cancelled{0};
  scope threads;
  threads.spawn(wait_to_be_cancelled, &cancelled);
  threads.spawn(fail, "early");
  EXPECT_TRUE(eventually([&] { return cancelled == 1; }));
  EXPECT_EQ(thrown_by([&] { threads.join(patience); }), "early");
}

THREAD_TEST(scope, rethrows_from_its_destructor_what_join_has_not) {
  EXPECT_EQ(thrown_by([] { scope{}.spawn(fail, "unseen"); }), "unseen");
}

THREAD_TEST(scope, that_an_exception_ends_cancels_and_lets_that_exception_through) {
  std::atomic<int> cancelled{0};
  const auto body = [&] {
    scope threads;
    threads.spawn([&] {
      wait_to_be_cancelled(&cancelled);
      fail("inner");
    });
    fail("outer");
  };
  EXPECT_EQ(thrown_by(body), "outer");
  EXPECT_EQ(cancelled, 1);
}

THREAD_TEST(scope, that_begins_during_unwinding_does_not_cancel) {
  bool slept = false;
  const auto clean_up = [&](void*) { scope{}.spawn([&] { slept = sleep_for(1ms).has_value(); }); };
  EXPECT_EQ(thrown_by([&] {
              const std::shared_ptr<void> guard{nullptr, clean_up};
              fail("outer");
            }),
            "outer");
  EXPECT_TRUE(slept);
}

THREAD_TEST(scope, cancel_reaches_threads_spawned_until_the_next_join) {
  std::atomic<int> cancelled{0};
  scope threads;
  threads.spawn(wait_to_be_cancelled, &cancelled);
  kernel_thread{[&] { threads.cancel(); }}.join();
  threads.spawn(wait_to_be_cancelled, &cancelled);
  threads.join();
  EXPECT_EQ(cancelled, 2);

  threads.spawn([] { EXPECT_FALSE(this_thread::cancelled()); });
}

THREAD_TEST(scope, can_be_joined_again_after_a_time_out) {
  latch go{1};
  bool done = false;
  scope threads;
  EXPECT_OK(threads.join(0s));
  threads.spawn([&] { done = go.wait(patience).has_value(); });
  EXPECT_FAILS(threads.join(moment), errc::timed_out);
  go.count_down();
  EXPECT_OK(threads.join(patience));
  EXPECT_TRUE(done);
}

THREAD_TEST(scope, frees_threads_that_end_long_before_it_does) {
  scope connections;
  for (int index = 0; index < 1000; ++index) connections.spawn([] {});
  EXPECT_TRUE(eventually([] { return stats().threads == 1; }));
}

void branch(scope* threads, std::atomic<int>* leaves, int depth) {
  if (depth == 0) {
    ++*leaves;
    return;
  }
  for (int child = 0; child < 3; ++child) threads->spawn({.worker = child}, branch, threads, leaves, depth - 1);
}

THREAD_TEST(scope_stress, joins_threads_that_its_threads_spawn) {
  for (int round = 0; round < scaled(30); ++round) {
    std::atomic<int> leaves{0};
    scope threads;
    branch(&threads, &leaves, 4);
    threads.join();
    ASSERT_EQ(leaves, 81);
  }
}

THREAD_TEST(scope_stress, may_be_freed_while_exit_cancel_and_a_timed_join_race) {
  in_mixed_parallel(3, [](int) {
    for (int round = 0; round < scaled(200); ++round) {
      std::atomic<int> done{0};
      auto threads = std::make_unique<scope>();
      for (int index = 0; index < 4; ++index) {
        threads->spawn({.worker = index}, [&done, index, owner = threads.get()] {
          sleep_for(random_delay(50us));
          if (index == 0) owner->cancel();
          ++done;
        });
      }
      while (!threads->join(random_delay(200us))) continue;
      threads.reset();
      ASSERT_EQ(done, 4);
    }
  });
}

}  // namespace
}  // namespace ldb::test
