// Semaphores, latches, barriers and call_once.
#include <algorithm>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/runtime/harness.hpp"

namespace ldb::test {
namespace {

THREAD_TEST(semaphore, counts_its_permits) {
  semaphore permits{2, "pool"};
  EXPECT_TRUE(permits.try_acquire());
  permits.acquire();
  EXPECT_FALSE(permits.try_acquire());
  EXPECT_FALSE(permits.try_acquire_for(1ms));
  EXPECT_FALSE(permits.try_acquire_until(steady::now() + 1ms));
  EXPECT_FAILS(permits.acquire(1ms), errc::timed_out);
  permits.release(0);
  permits.release(2);
  EXPECT_TRUE(permits.try_acquire_for(0s));
  EXPECT_OK(permits.acquire(forever));
  EXPECT_FALSE(permits.try_acquire());
  EXPECT_TRUE(semaphore{semaphore::max()}.try_acquire());
}

THREAD_TEST_ON(in_order, semaphore, gives_permits_to_its_waiters_in_order) {
  semaphore permits{0};
  journal order;
  scope waiters;
  for (const char name : {'a', 'b', 'c', 'd'}) {
    waiters.spawn([&, name] { permits.acquire(), order.note(name); });
    yield();
  }
  for (const std::string_view expected : {"a", "ab"}) {
    permits.release();
    EXPECT_FALSE(permits.try_acquire()) << "a newcomer took a waiter's permit";
    yield();
    EXPECT_EQ(order.text(), expected);
  }
  permits.release(3);
  waiters.join();
  EXPECT_TRUE(permits.try_acquire());
  EXPECT_FALSE(permits.try_acquire());
}

THREAD_TEST(semaphore_stress, admits_no_more_than_its_permits) {
  static constinit semaphore permits{3};
  std::atomic<int> inside{0};
  in_mixed_parallel(12, [&](int index) {
    for (int round = 0; round < scaled(200); ++round) {
      permits.acquire();
      EXPECT_LE(++inside, 3);
      if (index % 3 != 2) yield();
      --inside;
      permits.release();
    }
  });
}

THREAD_TEST(latch, opens_at_zero_and_stays_open) {
  latch gate{4, "gate"};
  std::atomic<int> through{0};
  thread<> waiters = start([&] { in_mixed_parallel(6, [&](int) { gate.wait(), ++through; }); });
  gate.count_down(2);
  gate.count_down(0);
  EXPECT_FAILS(gate.arrive_and_wait(moment), errc::timed_out);
  EXPECT_FALSE(gate.try_wait());
  EXPECT_EQ(through, 0);
  gate.arrive_and_wait();  // the last, since the arrival that timed out counts
  waiters.join();
  EXPECT_TRUE(gate.try_wait());
  EXPECT_OK(gate.wait(0s));
  EXPECT_TRUE(latch{0}.try_wait());
  EXPECT_OK(latch{3}.arrive_and_wait(3, 0s));
}

THREAD_TEST(barrier_stress, keeps_its_threads_in_step_and_completes_each_phase_once) {
  constexpr int threads = 6;
  int arrivals[threads] = {};
  int phases = 0;
  const auto complete = [&] {
    ++phases;
    if (phases % 16 == 0) sleep_for(50us);
    EXPECT_EQ(std::count(arrivals, arrivals + threads, phases), threads);
  };
  barrier meeting{threads, complete, "meeting"};
  in_mixed_parallel(threads, [&](int index) {
    for (int phase = 1; phase <= scaled(300); ++phase) {
      arrivals[index] = phase;
      if (index % 2 == 0) {
        meeting.arrive_and_wait();
      } else {
        for (const auto token = meeting.arrive(); !meeting.wait(token, random_delay(1ms));) yield();
      }
      EXPECT_EQ(phases, phase);
    }
  });
}

THREAD_TEST(barrier, expects_fewer_after_a_drop) {
  int phases = 0;
  barrier meeting{5, [&] { ++phases; }};
  in_mixed_parallel(5, [&](int index) {
    for (int phase = 0; phase < index; ++phase) meeting.arrive_and_wait();
    meeting.arrive_and_drop();
  });
  EXPECT_EQ(phases, 5);
}

THREAD_TEST(barrier, counts_an_arrival_whose_wait_fails) {
  barrier meeting{4, "meeting"};
  EXPECT_FAILS(meeting.arrive_and_wait(1ms), errc::timed_out);
  const auto token = meeting.arrive(2);
  EXPECT_FAILS(meeting.wait(token, 1ms), errc::timed_out);
  EXPECT_OK(meeting.arrive_and_wait(0s));
  EXPECT_OK(meeting.wait(token, 0s));
  EXPECT_FAILS(meeting.arrive_and_wait(0s), errc::timed_out);
}

THREAD_TEST(call_once, calls_one_function_which_may_wait) {
  for (int round = 0; round < 20; ++round) {
    once_flag flag{"setup"};
    int value = 0;
    const auto add = [&](std::unique_ptr<int> amount) {
      sleep_for(200us);
      value += *amount;
    };
    in_mixed_parallel(9, [&](int) {
      call_once(flag, add, std::make_unique<int>(5));
      EXPECT_EQ(value, 5);
    });
  }
}

THREAD_TEST(call_once, passes_the_turn_on_after_an_exception) {
  once_flag flag;
  int attempts = 0;
  std::atomic<int> failures{0};
  const auto attempt = [&] {
    sleep_for(200us);
    if (++attempts <= 3) throw std::runtime_error{"not yet"};
  };
  in_mixed_parallel(9, [&](int) { failures += thrown_by([&] { call_once(flag, attempt); }) == "not yet" ? 1 : 0; });
  EXPECT_EQ(attempts, 4);
  EXPECT_EQ(failures, 3);
}

THREAD_TEST(call_once, bounds_the_wait_for_another_call_but_not_its_own) {
  once_flag flag;
  latch entered{1};
  latch go{1};
  const auto slow = [&] { entered.count_down(), go.wait(); };
  const auto unwanted = [] { ADD_FAILURE() << "a second call"; };
  thread<> first = start([&] { EXPECT_OK(call_once(flag, slow, 1us)); });
  entered.wait();
  EXPECT_FAILS(call_once(flag, unwanted, moment), errc::timed_out);
  go.count_down();
  EXPECT_OK(call_once(flag, unwanted, patience));
  first.join();
}

// One thread signals. The other waits, and then destroys the primitive while the first may still be inside it.
template <typename Primitive>
void destroy_when_the_wait_returns(int argument, void (*signal)(Primitive&), void (*wait)(Primitive&)) {
  for (const int waiter : {0, 2}) {
    std::vector<grave<Primitive>> places(scaled(200));
    semaphore ready{0};
    in_mixed_parallel(3, [&](int index) {
      for (grave<Primitive>& place : places) {
        if (index == waiter) {
          place.construct(argument);
          ready.release();
          spin_for(random_delay(50us));
          wait(place.get());
          place.destroy();
        } else if (index == 1) {
          ready.acquire();
          signal(place.get());
        }
      }
    });
    for (const grave<Primitive>& place : places) ASSERT_TRUE(place.is_undisturbed());
  }
}

THREAD_TEST(semaphore_stress, may_be_destroyed_when_the_wait_returns) {
  destroy_when_the_wait_returns<semaphore>(0, [](auto& it) { it.release(); }, [](auto& it) { it.acquire(); });
}

THREAD_TEST(latch_stress, may_be_destroyed_when_the_wait_returns) {
  const auto open = [](latch& it) { it.count_down(); };
  destroy_when_the_wait_returns<latch>(1, open, [](latch& it) { it.wait(); });
  destroy_when_the_wait_returns<latch>(1, open, [](latch& it) {
    while (!it.try_wait()) yield();
  });
}

THREAD_TEST(barrier_stress, may_be_destroyed_when_the_wait_returns) {
  destroy_when_the_wait_returns<barrier<>>(
      2, [](auto& it) { it.arrive_and_drop(); }, [](auto& it) { it.arrive_and_wait(); });
}

THREAD_TEST(channel_stress, may_be_destroyed_when_the_wait_returns) {
  const auto receive = [](channel<int>& it) { it.receive(); };
  destroy_when_the_wait_returns<channel<int>>(1, [](auto& it) { it.send(1); }, receive);
  destroy_when_the_wait_returns<channel<int>>(0, [](auto& it) { it.close(); }, receive);
}

}  // namespace
}  // namespace ldb::test
