#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <vector>

#include "tests/runtime/harness.hpp"

namespace ldb::test {
namespace {

// Runs `body` in another thread, for which the caller's locks are somebody else's.
void as_stranger(const std::function<void()>& body) {
  start(body).join();
  kernel_thread{body}.join();
}

template <typename Lock>
void expect_exclusive_and_timed() {
  Lock lock{"named"};
  ASSERT_TRUE(lock.try_lock());
  as_stranger([&] {
    const auto began = steady::now();
    EXPECT_FALSE(lock.try_lock());
    EXPECT_FALSE(lock.try_lock_for(1ms));
    EXPECT_FALSE(lock.try_lock_until(std::chrono::system_clock::now() - 1s));
    EXPECT_FAILS(lock.lock(1ms), errc::timed_out);
    EXPECT_TRUE(steady::now() - began >= 2ms);
  });
  thread<> next = start([&] { EXPECT_TRUE((std::unique_lock{lock, patience}.owns_lock())); });
  let_others_park();
  lock.unlock();
  next.join();
  as_stranger([&] { EXPECT_TRUE((std::unique_lock{lock, std::try_to_lock}.owns_lock())); });
}

THREAD_TEST(mutex, of_every_kind_excludes_and_times_out) {
  expect_exclusive_and_timed<timed_mutex>();
  expect_exclusive_and_timed<recursive_timed_mutex>();
  expect_exclusive_and_timed<shared_timed_mutex>();
}

THREAD_TEST(mutex, takes_a_name_that_does_not_outlive_it) {
  mutex lock{std::string(100, 'n')};
  int turns = 0;
  in_parallel(3, [&](int) { with_lock(lock, [&] { yield(), ++turns; }); });
  EXPECT_EQ(turns, 3);
}

// Each holder reads, waits at random, and writes, so two at once would lose a count.
template <typename Lock>
void count_under(Lock& lock) {
  constexpr int threads = 9;
  const int rounds = scaled(400);
  int total = 0;
  in_mixed_parallel(threads, [&](int index) {
    for (int round = 0; round < rounds; ++round) {
      if (round % 5 != 0) {
        lock.lock();
      } else if (!lock.try_lock()) {
        while (!lock.lock(random_delay(2ms))) yield();
      }
      const int seen = total;
      if (index % 3 != 2 && random_below(4) == 0) yield();
      total = seen + 1;
      lock.unlock();
    }
  });
  EXPECT_EQ(total, threads * rounds);
}

constinit mutex static_mutex{"static"};
constinit recursive_mutex static_recursive_mutex;
constinit shared_mutex static_shared_mutex;

THREAD_TEST(mutex_stress, excludes_ldb_and_kernel_threads) { count_under(static_mutex); }
THREAD_TEST(recursive_mutex_stress, excludes_ldb_and_kernel_threads) { count_under(static_recursive_mutex); }
THREAD_TEST(shared_mutex_stress, excludes_ldb_and_kernel_threads) { count_under(static_shared_mutex); }

TEST(mutex, works_without_a_runtime) {
  int total = 0;
  const auto count = [&] {
    for (int round = 0; round < 20'000; ++round) with_lock(static_mutex, [&] { ++total; });
  };
  std::thread other{count};
  count();
  other.join();
  EXPECT_EQ(total, 40'000);
}

THREAD_TEST(mutex_stress, works_with_scoped_lock_in_either_order) {
  mutex left;
  mutex right;
  int total = 0;
  in_parallel(4, [&](int index) {
    for (int round = 0; round < scaled(100); ++round) {
      const std::scoped_lock both{index % 2 == 0 ? left : right, index % 2 == 0 ? right : left};
      ++total;
      yield();
    }
  });
  EXPECT_EQ(total, 4 * scaled(100));
}

THREAD_TEST(mutex, is_handed_to_a_waiter_that_a_greedy_holder_overtakes) {
  mutex lock;
  std::atomic<int> served{0};
  lock.lock();
  thread<> waiters = start([&] { in_mixed_parallel(3, [&](int) { with_lock(lock, [&] { ++served; }); }); });
  for (const deadline limit{patience}; served < 3 && !limit.expired();) {
    sleep_for(100us);
    lock.unlock();
    lock.lock();
  }
  EXPECT_EQ(served, 3);
  lock.unlock();
  waiters.join();
}

// The last one out destroys the lock, while the one before may still be inside unlock().
template <typename Lock>
void free_after_the_last_unlock() {
  constexpr int users = 3;
  std::vector<std::pair<grave<Lock>, int>> rounds(scaled(300));
  for (auto& [place, visits] : rounds) place.construct();
  barrier together{users};
  in_mixed_parallel(users, [&](int) {
    for (auto& [place, visits] : rounds) {
      together.arrive_and_wait();
      place.get().lock();
      const bool last = ++visits == users;
      spin_for(random_delay(20us));
      place.get().unlock();
      if (last) place.destroy();
    }
  });
  for (const auto& [place, visits] : rounds) ASSERT_TRUE(place.is_undisturbed());
}

THREAD_TEST(mutex_stress, may_be_destroyed_after_the_last_unlock) { free_after_the_last_unlock<mutex>(); }
THREAD_TEST(shared_mutex_stress, may_be_destroyed_after_the_last_unlock) { free_after_the_last_unlock<shared_mutex>(); }

THREAD_TEST(recursive_mutex, belongs_to_the_thread_until_its_last_unlock) {
  recursive_mutex lock;
  lock.lock();
  yield();
  ASSERT_TRUE(lock.try_lock());
  sleep_for(100us);
  ASSERT_OK(lock.lock(0s));
  ASSERT_TRUE(lock.try_lock_for(0s));
  for (int depth = 4; depth > 0; --depth) {
    as_stranger([&] { EXPECT_FALSE(lock.try_lock()); });
    lock.unlock();
  }
  as_stranger([&] { EXPECT_TRUE((std::unique_lock{lock, std::try_to_lock}.owns_lock())); });
}

// True once a writer is waiting, which shuts out new readers.
bool turns_readers_away(shared_mutex& lock) { return !std::shared_lock{lock, std::try_to_lock}.owns_lock(); }

THREAD_TEST(shared_mutex, admits_all_waiting_readers_together) {
  shared_mutex lock;
  latch inside{6};
  lock.lock();
  thread<> readers = start([&] {
    in_mixed_parallel(6, [&](int) {
      const std::shared_lock held{lock};
      inside.arrive_and_wait();
    });
  });
  as_stranger([&] {
    EXPECT_FALSE(lock.try_lock_shared());
    EXPECT_FALSE(lock.try_lock_shared_for(1ms));
    EXPECT_FALSE(lock.try_lock_shared_until(steady::now()));
    EXPECT_FAILS(lock.lock_shared(1ms), errc::timed_out);
  });
  lock.unlock();
  readers.join();
}

THREAD_TEST_ON(in_order, shared_mutex, serves_waiters_in_order) {
  shared_mutex lock;
  journal order;
  scope waiters;
  lock.lock();
  for (const char kind : std::string_view{"rrWrWWr"}) {
    waiters.spawn([&, kind] {
      kind == 'W' ? lock.lock() : lock.lock_shared();
      order.note(kind);
      yield();
      kind == 'W' ? lock.unlock() : lock.unlock_shared();
    });
    yield();
  }
  lock.unlock();
  waiters.join();
  EXPECT_EQ(order.text(), "rrWrWWr");
}

THREAD_TEST(shared_mutex, admits_the_readers_behind_a_writer_that_gives_up) {
  shared_mutex lock;
  const std::shared_lock first_reader{lock};
  thread<> writer = start([&] { EXPECT_FAILS(lock.lock(forever), errc::cancelled); });
  EXPECT_TRUE(eventually([&] { return turns_readers_away(lock); }));
  thread<> second_reader = start([&] { EXPECT_TRUE(std::shared_lock{lock}.owns_lock()); });
  let_others_park();
  writer.cancel();
  writer.join();
  second_reader.join();
}

THREAD_TEST(shared_mutex, lets_neither_side_starve_the_other) {
  for (const bool crowd_reads : {true, false}) {
    shared_mutex lock;
    std::atomic<bool> served{false};
    const auto hold = [&](bool reads) {
      reads ? lock.lock_shared() : lock.lock();
      sleep_for(200us);
      reads ? lock.unlock_shared() : lock.unlock();
    };
    thread<> crowd = start([&] {
      in_parallel(6, [&](int) {
        for (const deadline limit{patience}; !served; hold(crowd_reads)) ASSERT_FALSE(limit.expired());
      });
    });
    let_others_park();
    hold(!crowd_reads);
    served = true;
    crowd.join();
  }
}

THREAD_TEST(shared_mutex_stress, never_mixes_a_writer_with_anyone) {
  shared_mutex lock;
  constexpr int writer_weight = 1000;
  std::atomic<int> inside{0};
  in_mixed_parallel(9, [&](int index) {
    for (int round = 0; round < scaled(300); ++round) {
      const bool writes = random_below(4) == 0;
      const deadline until = round % 2 == 0 ? forever : deadline{random_delay(200us)};
      if (!(writes ? lock.lock(until) : lock.lock_shared(until))) continue;
      const int weight = writes ? writer_weight : 1;
      EXPECT_LT(inside.fetch_add(weight), writes ? 1 : writer_weight);
      if (index % 3 != 2) yield();
      inside -= weight;
      writes ? lock.unlock() : lock.unlock_shared();
    }
  });
  EXPECT_TRUE((std::unique_lock{lock, std::try_to_lock}.owns_lock()));
}

}  // namespace
}  // namespace ldb::test
