#include <deque>
#include <memory>
#include <mutex>

#include "tests/runtime/harness.hpp"

namespace ldb::test {
namespace {

// Threads that each wait once, with no predicate.
struct waiting_room {
  void admit(int count) {
    for (int index = 0; index < count; ++index) {
      threads.spawn([this] {
        std::unique_lock lock{guard};
        ++waiting;
        changed->wait(lock);
        ++woken;
      });
    }
    EXPECT_TRUE(eventually([&] { return with_lock(guard, [&] { return waiting == count; }); }));
  }

  mutex guard;
  std::unique_ptr<condition_variable> changed = std::make_unique<condition_variable>("changed");
  int waiting = 0;
  std::atomic<int> woken{0};
  scope threads;
};

THREAD_TEST(condition_variable, wakes_one_or_all_and_never_spuriously) {
  waiting_room room;
  room.changed->notify_one();
  room.changed->notify_all();
  room.admit(5);
  for (int notified = 0; notified < 2; ++notified) {
    let_others_park();
    EXPECT_EQ(room.woken, notified);
    room.changed->notify_one();
    EXPECT_TRUE(eventually([&] { return room.woken > notified; }));
  }
  room.changed->notify_all();
  room.threads.join();
  EXPECT_EQ(room.woken, 5);
}

THREAD_TEST(condition_variable, returns_from_a_time_out_with_the_lock_held) {
  in_mixed_parallel(3, [](int) {
    mutex guard;
    condition_variable changed;
    const auto never = [] { return false; };
    std::unique_lock lock{guard};
    const auto began = steady::now();
    EXPECT_TRUE(changed.wait_for(lock, 1ms) == std::cv_status::timeout);
    EXPECT_TRUE(changed.wait_until(lock, std::chrono::system_clock::now()) == std::cv_status::timeout);
    EXPECT_FALSE(changed.wait_for(lock, 1ms, never));
    EXPECT_FALSE(changed.wait_until(lock, steady::now(), never));
    EXPECT_FAILS(changed.wait(lock, 1ms), errc::timed_out);
    EXPECT_FAILS(changed.wait(lock, never, 1ms), errc::timed_out);
    EXPECT_TRUE(steady::now() - began >= 4ms);
    EXPECT_FALSE(spawn([&] { return guard.try_lock(); }).join());
  });
}

THREAD_TEST(condition_variable, succeeds_if_the_predicate_holds_when_the_wait_fails) {
  mutex guard;
  condition_variable changed;
  std::unique_lock lock{guard};
  int checks = 0;
  const auto second_time = [&] { return ++checks % 2 == 0; };
  EXPECT_OK(changed.wait(lock, second_time, 1ms));
  EXPECT_TRUE(changed.wait_for(lock, 1ms, second_time));
}

template <typename Lock, typename Mutex>
void expect_to_work_with() {
  Mutex guard;
  condition_variable_any changed;
  bool ready = false;
  // A kernel thread, because an ldb thread must not wait for a std::mutex that a parked one holds.
  kernel_thread notifier{[&] {
    let_others_park();
    with_lock(guard, [&] { ready = true; });
    changed.notify_one();
  }};
  start({.pinned = true}, [&] {
    Lock lock{guard};
    changed.wait(lock, [&] { return ready; });
    EXPECT_TRUE(lock.owns_lock());
  }).join();
}

THREAD_TEST(condition_variable, works_with_any_lock) {
  expect_to_work_with<std::unique_lock<std::mutex>, std::mutex>();
  expect_to_work_with<std::unique_lock<recursive_mutex>, recursive_mutex>();
  expect_to_work_with<std::shared_lock<shared_mutex>, shared_mutex>();
}

THREAD_TEST(condition_variable, hears_a_notification_from_inside_the_unlock) {
  struct talkative_lock {
    void lock() {}
    void unlock() {
      yield();
      changed.notify_one();
      sleep_for(100us);
    }
    condition_variable changed;
  } lock;
  EXPECT_OK(lock.changed.wait(lock, patience));
}

THREAD_TEST(condition_variable_stress, carries_a_bounded_queue_between_ldb_and_kernel_threads) {
  static constinit mutex guard;
  static constinit condition_variable not_empty;
  static constinit condition_variable not_full;
  const int items = scaled(400);
  std::deque<int> queue;
  long sum = 0;
  in_mixed_parallel(6, [&](int index) {
    for (int item = 1; item <= items; ++item) {
      std::unique_lock lock{guard};
      const bool produces = index < 3;
      if (produces) {
        not_full.wait(lock, [&] { return queue.size() < 2; });
        queue.push_back(item);
      } else {
        not_empty.wait(lock, [&] { return !queue.empty(); });
        sum += queue.front();
        queue.pop_front();
      }
      if (item % 2 == 0) lock.unlock();
      (produces ? not_empty : not_full).notify_one();
    }
  });
  EXPECT_EQ(sum, 3L * items * (items + 1) / 2);
}

// The standard allows this as soon as every waiter has been notified, though none has returned.
THREAD_TEST(condition_variable_stress, may_be_destroyed_right_after_notify_all) {
  for (int round = 0; round < scaled(200); ++round) {
    mutex guard;
    auto changed = std::make_unique<condition_variable>();
    latch waiting{3};
    std::atomic<int> returned{0};
    scope threads;
    for (int index = 0; index < 3; ++index) {
      threads.spawn({.worker = index}, [&, index] {
        std::unique_lock lock{guard};
        waiting.count_down();
        changed->wait(lock, index == 0 ? forever : deadline{random_delay(100us)});
        ++returned;
      });
    }
    waiting.wait();
    spin_for(random_delay(100us));
    {
      const std::lock_guard lock{guard};
      changed->notify_all();
      changed.reset();
    }
    threads.join();
    ASSERT_EQ(returned, 3);
  }
}

}  // namespace
}  // namespace ldb::test
