// A wake-up that arrives just as the worker goes idle. No wait here has a deadline, and no timer is pending unless the
// test is about timers, so a lost wake-up is a hang.
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <ctime>
#include <memory>
#include <vector>

#include "tests/runtime/sockets.hpp"

namespace ldb::test {
namespace {

// Longer than a worker looks for work before it sleeps, so that random delays fall on each step of the way there.
constexpr auto longest_delay = 300us;

enum class waker { kernel_thread, other_worker };

// The last steps before a worker sleeps take less time than it takes the waker to learn that the wait has begun. So in
// most rounds both sides agree on a moment, and the wake-up comes within this much of it.
constexpr std::chrono::nanoseconds close_range = 1500ns;

// `wait` and `wake` run once a round. The waker never parks, and does nothing more until the wait has ended.
void race_with_idling(waker from, bool pinned, const std::function<void()>& wait, const std::function<void()>& wake) {
  const int rounds = scaled(2000);
  std::atomic<int> began{0};
  std::atomic<int> ended{0};
  std::atomic<steady::time_point> wait_begins;
  const auto keep_waking = [&] {
    for (int round = 1; round <= rounds; ++round) {
      const auto delay = round % 4 == 0 ? random_delay(longest_delay) : random_below(close_range.count()) * 1ns;
      EXPECT_TRUE(spin_until([&] { return began >= round; }));
      for (const auto aim = wait_begins.load() + delay; steady::now() < aim;) continue;
      wake();
      EXPECT_TRUE(spin_until([&] { return ended >= round; })) << "the wake-up of round " << round << " was lost";
    }
  };
  thread<> waiter = start({.pinned = pinned, .worker = 0}, [&] {
    for (int round = 1; round <= rounds; ++round) {
      wait_begins = steady::now() + 2 * close_range;
      began = round;
      while (steady::now() < wait_begins.load()) continue;
      wait();
      ended = round;
    }
  });
  if (from == waker::kernel_thread) {
    kernel_thread{keep_waking}.join();
  } else {
    start({.pinned = true, .worker = 1}, keep_waking).join();
  }
  waiter.join();
}

void race_with_a_semaphore(waker from, bool pinned) {
  semaphore permit{0};
  race_with_idling(from, pinned, [&] { permit.acquire(); }, [&] { permit.release(); });
}

THREAD_TEST(wakeup_stress, from_a_kernel_thread) { race_with_a_semaphore(waker::kernel_thread, false); }

THREAD_TEST(wakeup_stress, of_a_pinned_thread_from_a_kernel_thread) {
  race_with_a_semaphore(waker::kernel_thread, true);
}

THREAD_TEST_ON(several_workers, wakeup_stress, from_another_worker) {
  race_with_a_semaphore(waker::other_worker, false);
}

THREAD_TEST_ON(several_workers, wakeup_stress, of_a_pinned_thread_from_another_worker) {
  race_with_a_semaphore(waker::other_worker, true);
}

void keep_to_cpu(int cpu) {
  cpu_set_t only{};
  CPU_SET(cpu, &only);
  EXPECT_EQ(sched_setaffinity(0, sizeof only, &only), 0);
}

// The sharpest of these tests. With several workers, one that naps to watch the others finds a lost wake-up late
// instead of never. And left to itself, the kernel often runs waker and worker on one CPU, where they cannot race.
THREAD_TEST_ON(one_worker, wakeup_stress, of_the_only_worker_from_another_cpu) {
  cpu_set_t allowed{};
  ASSERT_EQ(sched_getaffinity(0, sizeof allowed, &allowed), 0);
  if (CPU_COUNT(&allowed) < 2) GTEST_SKIP() << "this process may use one CPU only";
  const int own = sched_getcpu();
  int other = 0;
  while (other == own || !CPU_ISSET(other, &allowed)) ++other;

  keep_to_cpu(own);
  semaphore permit{0};
  bool waker_moved = false;
  const auto wake = [&] {
    if (!std::exchange(waker_moved, true)) keep_to_cpu(other);
    permit.release();
  };
  race_with_idling(waker::kernel_thread, false, [&] { permit.acquire(); }, wake);
}

THREAD_TEST(wakeup_stress, by_a_spawn_from_a_kernel_thread) {
  semaphore permit{0};
  race_with_idling(waker::kernel_thread, false, [&] { permit.acquire(); }, [&] { start([&] { permit.release(); }); });
}

THREAD_TEST(wakeup_stress, by_a_socket) {
  connection link = connected_pair();
  for (const bool pinned : {false, true}) {
    race_with_idling(
        waker::kernel_thread, pinned, [&] { EXPECT_OK(link.far.receive()); },
        [&] { send_behind_the_runtime(link.near); });
  }
}

THREAD_TEST(wakeup_stress, from_a_kernel_thread_while_the_workers_watch_a_socket) {
  connection link = connected_pair();
  thread<> reader = start([&] { EXPECT_FAILS(link.far.receive(), errc::closed); });
  race_with_a_semaphore(waker::kernel_thread, false);
  link.near.close();
  reader.join();
}

THREAD_TEST(wakeup_stress, by_the_end_of_a_blocking_call) {
  for (int round = 0; round < scaled(600); ++round) {
    ASSERT_EQ(blocking([&] { return spin_for(random_delay(longest_delay)), round; }), round);
    spin_for(random_delay(50us));  // the pool's thread is on its way to sleep too
  }
}

THREAD_TEST(wakeup_stress, by_a_timer) {
  in_parallel(2, [](int) {
    for (int round = 0; round < scaled(600); ++round) ASSERT_OK(sleep_for(random_delay(longest_delay)));
  });
}

THREAD_TEST(wakeup_stress, by_a_cancellation) {
  kernel_thread{[] {
    for (int round = 0; round < scaled(600); ++round) {
      thread<> sleeper = start([] { EXPECT_FAILS(sleep_until(forever), errc::cancelled); });
      spin_for(random_delay(longest_delay));
      sleeper.cancel();
      sleeper.join();
    }
  }}.join();
}

THREAD_TEST(wakeup_stress, passes_round_a_ring_of_workers_and_kernel_threads) {
  constexpr int members = 9;
  const int laps = scaled(150);
  channel<int> links[members];
  in_mixed_parallel(members, [&](int index) {
    const auto pass_on = [&] {
      for (int lap = 0; lap < laps; ++lap) {
        const int hops = index == 0 && lap == 0 ? 0 : links[index].receive().value();
        EXPECT_EQ(hops, lap * members + index);
        spin_for(random_delay(50us));
        if (index + 1 < members || lap + 1 < laps) links[(index + 1) % members].send(hops + 1).value();
      }
    };
    index % 3 == 0 ? start({.pinned = true, .worker = index / 3}, pass_on).join() : pass_on();
  });
}

TEST(wakeup, stops_a_runtime_whose_workers_are_going_idle) {
  for (int round = 0; round < scaled(100); ++round)
    ASSERT_EQ(run([&] { return spin_for(random_delay(longest_delay)), round; }), round);
}

struct activity {
  static activity now() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return {stats().sleeps, usage.ru_nvcsw, std::clock()};
  }

  std::uint64_t worker_sleeps;
  long kernel_sleeps;
  std::clock_t cpu_time;
};

THREAD_TEST(idle, workers_make_no_wake_ups_and_use_no_cpu) {
  connection link = connected_pair();
  net::listener server = net::listener::bind(any_loopback_port).value();
  in_parallel(100, [](int) { sleep_for(100us); });
  // Bytes that nobody waits for, and a time-out that is over, must not keep a worker busy either.
  EXPECT_FAILS(link.near.receive(moment), errc::timed_out);
  EXPECT_OK(link.far.write_all("unread"));
  scope parked;
  parked.spawn([&] { link.far.receive(); });
  parked.spawn([&] { server.accept(); });
  parked.spawn([] { sleep_for(1h); });

  blocking([] {
    const auto stays_quiet = [] {
      std::this_thread::sleep_for(10ms);
      const activity before = activity::now();
      std::this_thread::sleep_for(250ms);
      const activity after = activity::now();
      const long own_sleeps = sanitized() ? 10 : 1;
      return after.worker_sleeps == before.worker_sleeps && after.kernel_sleeps - before.kernel_sleeps <= own_sleeps &&
             after.cpu_time - before.cpu_time < CLOCKS_PER_SEC / 50;
    };
    EXPECT_TRUE(eventually(stays_quiet));
  });
  EXPECT_GT(stats().sleeps, 0U);
  parked.cancel();
}

}  // namespace
}  // namespace ldb::test
