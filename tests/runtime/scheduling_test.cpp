// Who runs next: order, fairness, and the use of every worker.
#include <algorithm>
#include <cfenv>
#include <string>
#include <vector>

#include "tests/runtime/sockets.hpp"

namespace ldb::test {
namespace {

THREAD_TEST_ON(in_order, yield, lets_every_runnable_thread_go_first) {
  constexpr int count = 1000;  // more than a run queue is likely to hold
  std::atomic<int> ran = 0;
  scope threads;
  for (int index = 0; index < count; ++index) threads.spawn([&] { ++ran; });
  yield();
  EXPECT_EQ(ran, count);
}

THREAD_TEST_ON(in_order, yield, takes_turns) {
  std::atomic<int> turns[3] = {};
  in_parallel(3, [&](int index) {
    for (int round = 0; round < 100; ++round) {
      ++turns[index];
      const auto [least, most] = std::minmax_element(turns, turns + 3);
      ASSERT_LE(*most - *least, 1);
      yield();
    }
  });
}

THREAD_TEST(yield, keeps_each_threads_rounding_mode_to_itself) {
  thread<> upward = start([] {
    std::fesetround(FE_UPWARD);
    thread<> next = start([] { EXPECT_EQ(std::fegetround(), FE_TONEAREST); });
    yield();
    next.join();
    EXPECT_EQ(std::fegetround(), FE_UPWARD);
  });
  upward.join();
  EXPECT_EQ(std::fegetround(), FE_TONEAREST);
}

THREAD_TEST_ON(in_order, join, runs_a_thread_that_has_not_started_in_place_of_the_caller) {
  journal order;
  thread<> first = start([&] { order.note('a'); });
  thread<> second = start([&] { order.note('b'); });
  thread<> third = start([&] { order.note('c'); });
  second.join();
  EXPECT_EQ(order.text().front(), 'b');
  first.join();
  third.join();
}

// On the only worker, `keep_busy` runs until its argument is true. Every kind of wait must end meanwhile.
void expect_no_starvation(const std::function<void(const std::atomic<bool>&)>& keep_busy) {
  connection link = connected_pair();
  std::atomic<bool> done{false};
  thread<> busy = start([&] { keep_busy(done); });

  for (int round = 0; round < 10; ++round) yield();
  EXPECT_OK(sleep_for(1ms));
  blocking([] {});
  start({.pinned = true}, yield).join();
  semaphore permit{0};
  kernel_thread outsider{[&] {
    let_others_park();
    permit.release();
    let_others_park();
    send_behind_the_runtime(link.near);
  }};
  permit.acquire();
  EXPECT_EQ(read_exactly(link.far, 1), "x");

  done = true;
  busy.join();
}

THREAD_TEST_ON(one_worker, fairness, yielding_starves_nobody) {
  expect_no_starvation([](const auto& done) {
    while (!done) yield();
  });
}

THREAD_TEST_ON(one_worker, fairness, a_pinned_thread_starves_nobody) {
  expect_no_starvation([](const auto& done) {
    start({.pinned = true}, [&] {
      while (!done) yield();
    }).join();
  });
}

THREAD_TEST_ON(one_worker, fairness, fork_and_join_starves_nobody) {
  expect_no_starvation([](const auto& done) {
    while (!done) start([] {}).join();
  });
}

THREAD_TEST_ON(in_order, fairness, fork_and_join_does_not_starve_the_thread_that_it_woke) {
  // Where the bound is checked depends on how many hand-offs came before.
  for (int head_start = 0; head_start < 8; ++head_start) {
    semaphore permit{0};
    std::atomic<bool> ran = false;
    thread<> woken = start([&] { permit.acquire(), ran = true; });
    yield();
    for (int count = 0; count < head_start; ++count) start([] {}).join();
    permit.release();
    for (const deadline give_up = patience; !ran && !give_up.expired();) start([] {}).join();
    ASSERT_TRUE(ran);
    woken.join();
  }
}

THREAD_TEST_ON(one_worker, fairness, ping_pong_starves_nobody) {
  expect_no_starvation([](const auto& done) {
    channel<int> ball;
    thread<> partner = start([&] {
      while (ball.receive() && ball.send(0)) continue;
    });
    while (!done && ball.send(0) && ball.receive()) continue;
    ball.close();
    partner.join();
  });
}

THREAD_TEST_ON(one_worker, fairness, a_chain_of_spawns_starves_nobody) {
  expect_no_starvation([](const auto& done) {
    latch ended{1};
    std::function<void()> link = [&] { done ? ended.count_down() : start(link).detach(); };
    link();
    ended.wait();
  });
}

THREAD_TEST_ON(one_worker, fairness, sleeps_that_are_over_at_once_starve_nobody) {
  expect_no_starvation([](const auto& done) {
    while (!done) sleep_for(0s);
  });
}

THREAD_TEST_ON(one_worker, fairness, a_socket_that_is_always_ready_starves_nobody) {
  expect_no_starvation([](const auto& done) {
    connection link = connected_pair(abstract_address());
    while (!done && link.near.write_all("x") && link.far.receive()) continue;
  });
}

THREAD_TEST(scheduling, spreads_threads_from_one_spawner_over_every_worker) {
  const int workers = stats().workers;
  for (int round = 0; round < scaled(20); ++round) {
    if (round % 2 == 0) let_others_park();
    std::atomic<int> running{0};
    scope threads;
    for (int index = 0; index < workers; ++index) {
      threads.spawn([&] {
        ++running;
        EXPECT_TRUE(spin_until([&] { return running == workers; })) << "a worker slept while a thread was runnable";
      });
    }
  }
}

THREAD_TEST(scheduling, spreads_threads_that_wake_together_over_every_worker) {
  const int workers = stats().workers;
  for (int round = 0; round < scaled(10); ++round) {
    std::atomic<int> running{0};
    latch go{1};
    const deadline together{moment};
    scope threads;
    for (int index = 0; index < workers; ++index) {
      threads.spawn([&] {
        round % 2 == 0 ? go.wait() : sleep_until(together).value();
        ++running;
        EXPECT_TRUE(spin_until([&] { return running == workers; })) << "a worker slept while a thread was runnable";
      });
    }
    let_others_park();
    go.count_down();
    threads.join();
  }
}

THREAD_TEST(scheduling_stress, runs_each_thread_once_while_joins_and_thieves_race) {
  in_parallel(4, [](int) {
    for (const int batch : {1, 2, 7, 300, 1500}) {
      for (int round = 0; round < scaled(1 + 500 / batch); ++round) {
        std::vector<int> runs(batch);
        std::vector<thread<>> threads;
        threads.reserve(batch);
        for (int& mine : runs) threads.push_back(start([&mine] { ++mine; }));
        for (thread<>& each : threads) std::swap(each, threads[random_below(batch)]);
        for (thread<>& each : threads) each.join();
        ASSERT_EQ(std::count(runs.begin(), runs.end(), 1), batch);
      }
    }
  });
}

THREAD_TEST(sleep, never_ends_early) {
  in_mixed_parallel(6, [](int) {
    for (int round = 0; round < 30; ++round) {
      const auto duration = random_delay(2ms);
      const auto began = steady::now();
      ASSERT_OK(round % 2 == 0 ? sleep_for(duration) : sleep_until(began + duration));
      ASSERT_GE((steady::now() - began).count(), duration.count());
    }
  });
}

THREAD_TEST(sleep, takes_any_duration_or_clock) {
  EXPECT_OK(sleep_for(-1h));
  EXPECT_OK(sleep_for(1ns));
  const auto began = steady::now();
  EXPECT_OK(sleep_for(std::chrono::duration<float, std::milli>{1.5F}));
  EXPECT_TRUE(steady::now() - began >= 1500us);
  EXPECT_OK(sleep_until(std::chrono::system_clock::now() + 1ms));
}

THREAD_TEST_ON(in_order, sleep, ends_in_the_order_of_the_deadlines) {
  constexpr int count = 20;
  std::vector<int> order;
  latch ready{count};
  latch woken{count};  // a join takes its thread out of turn, so none ends early
  mutex guard;
  std::atomic<steady::time_point> base;
  std::atomic<bool> late = false;
  in_parallel(count, [&](int index) {
    base = steady::now() + 10ms;
    ready.arrive_and_wait();
    const int rank = index * 7 % count;
    if (steady::now() >= base.load()) late = true;
    sleep_until(base.load() + rank * 1ms);
    with_lock(guard, [&] { order.push_back(rank); });
    woken.arrive_and_wait();
  });
  if (late) GTEST_SKIP() << "the machine stalled before every thread was asleep";
  EXPECT_TRUE(std::is_sorted(order.begin(), order.end())) << testing::PrintToString(order);
}

THREAD_TEST(sleep, is_not_held_up_by_a_later_timer) {
  scope sleepers;
  for (int worker = 0; worker < stats().workers; ++worker)
    sleepers.spawn({.pinned = true, .worker = worker}, [] { EXPECT_FAILS(sleep_for(1h), errc::cancelled); });
  let_others_park();
  in_parallel(8, [](int) { EXPECT_OK(sleep_for(1ms)); });
  sleepers.cancel();
}

THREAD_TEST(sleep_stress, many_timers_fire_or_are_cancelled) {
  constexpr int count = 4000;
  std::atomic<int> fired{0};
  std::atomic<int> cancelled{0};
  scope distant;
  scope near;
  for (int index = 0; index < count; ++index) {
    distant.spawn([&] { cancelled += sleep_for(1h + random_delay(1000h)) == errc::cancelled ? 1 : 0; });
    near.spawn([&] {
      for (int round = 0; round < scaled(2); ++round) {
        const deadline end{random_delay(30ms)};
        fired += sleep_until(end) && end.expired() ? 1 : 0;
      }
    });
  }
  near.join();
  EXPECT_TRUE(eventually([] { return stats().timers == count; })) << stats().timers;
  distant.cancel();
  distant.join();
  EXPECT_EQ(fired, count * scaled(2));
  EXPECT_EQ(cancelled, count);
}

}  // namespace
}  // namespace ldb::test
