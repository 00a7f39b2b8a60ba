// What belongs to a thread, and so must follow it from worker to worker.
#include <unistd.h>

#include <cfenv>
#include <exception>
#include <memory>
#include <stdexcept>
#include <vector>

#include "tests/runtime/harness.hpp"

namespace ldb::test {
namespace {

THREAD_TEST(local, gives_each_thread_its_own_value) {
  const local<int> number;
  const local<std::string> text{"initial"};
  in_mixed_parallel(30, [&](int index) {
    EXPECT_EQ(*number, 0);
    EXPECT_EQ(text.get(), "initial");
    *number = index;
    text->assign(std::to_string(index));
    const int* const address = &*number;
    for (int round = 0; round < 50; ++round) {
      yield();
      ASSERT_EQ(&*number, address);
      ASSERT_EQ(*number, index);
      ASSERT_EQ(*text, std::to_string(index));
    }
  });
}

THREAD_TEST(local, is_not_inherited_by_a_child_that_runs_in_place_of_its_parent) {
  const local<int> number;
  *number = 1;
  for (int child = 0; child < 3; ++child) start([&] { EXPECT_EQ(std::exchange(*number, 2), 0); }).join();
  EXPECT_EQ(*number, 1);
}

THREAD_TEST(local, is_made_at_first_use_and_destroyed_before_join_returns) {
  std::atomic<int> alive{0};
  const local<counted> value{counted{alive}};
  const int without_threads = alive;
  const auto use = [&] {
    EXPECT_EQ(alive, without_threads);
    value.get();
    value.get();
    EXPECT_EQ(alive, without_threads + 1);
  };
  for (int worker = 0; worker < 100; ++worker) start({.worker = worker}, use).join();
  kernel_thread{use}.join();
  EXPECT_EQ(alive, without_threads);
}

THREAD_TEST(local, may_wait_and_use_other_locals_in_its_destructor) {
  std::atomic<int> alive{0};
  const local<std::optional<counted>> earlier;
  const local<std::shared_ptr<void>> hook;
  const local<std::optional<counted>> later;
  std::atomic<int> hooks_run{0};
  const auto on_exit = [&](void*) {
    sleep_for(100us);
    earlier->emplace(alive);
    later->emplace(alive);
    ++hooks_run;
  };
  in_mixed_parallel(3, [&](int) { *hook = {nullptr, on_exit}; });
  EXPECT_EQ(hooks_run, 3);
  EXPECT_EQ(alive, 0);
}

THREAD_TEST(local, shows_nothing_of_a_destroyed_one) {
  std::atomic<int> alive{0};
  start([&] {
    for (int round = 0; round < 10; ++round) {
      const local<std::optional<counted>> fleeting;
      EXPECT_FALSE(fleeting->has_value());
      fleeting->emplace(alive);
    }
  }).join();
  EXPECT_EQ(alive, 0);
}

THREAD_TEST(local, keeps_its_address_while_many_more_are_made) {
  const std::vector<local<std::size_t>> many(500);
  const std::size_t* const first = &*many[0];
  for (std::size_t index = 0; index < many.size(); ++index) *many[index] = index;
  yield();
  for (std::size_t index = 0; index < many.size(); ++index) ASSERT_EQ(*many[index], index);
  EXPECT_EQ(&*many[0], first);
}

// Waits until the thread runs on another worker, by making a hog of its present one.
void migrate() {
  static mutex one_at_a_time;  // so that a worker is left idle
  const int before = this_thread::worker();
  const std::lock_guard lock{one_at_a_time};
  while (this_thread::worker() == before) {
    const auto moved = std::make_shared<std::atomic<bool>>(false);
    start({.pinned = true, .worker = before}, [moved] {
      for (const deadline end{200us}; !*moved && !end.expired();) std::this_thread::sleep_for(10us);
    });
    yield();
    *moved = true;
  }
}

THREAD_TEST_ON(several_workers, migration, carries_errno) {
  in_parallel(8, [](int index) {
    for (int round = 0; round < 5; ++round) {
      errno = 1000 + index;
      for (int turn = 0; turn < 20; ++turn) yield();
      sleep_for(50us);
      EXPECT_EQ(errno, 1000 + index);
      migrate();
      EXPECT_EQ(close(-1), -1);
      EXPECT_EQ(errno, EBADF);
    }
  });
}

THREAD_TEST(migration, carries_the_rounding_mode) {
  in_parallel(8, [](int index) {
    const int mode = index % 2 == 0 ? FE_UPWARD : FE_DOWNWARD;
    std::fesetround(mode);
    for (int round = 0; round < 20; ++round) {
      yield();
      EXPECT_EQ(std::fegetround(), mode);
    }
    std::fesetround(FE_TONEAREST);
  });
}

constexpr int throwers = 100;

// Every thread is parked at the same point of its exception's life, and goes on on another worker.
void meet_and_migrate(barrier<>& meeting) {
  meeting.arrive_and_wait();
  migrate();
}

THREAD_TEST_ON(several_workers, exception_stress, is_rethrown_by_its_own_thread_after_parking_in_a_catch_block) {
  barrier meeting{throwers};
  in_parallel(throwers, [&](int index) {
    const auto catch_park_and_rethrow = [&] {
      try {
        throw std::runtime_error{std::to_string(index)};
      } catch (...) {
        const std::exception_ptr mine = std::current_exception();
        meet_and_migrate(meeting);
        try {
          throw index;
        } catch (int inner) {
          meet_and_migrate(meeting);
          EXPECT_EQ(inner, index);
        }
        EXPECT_EQ(std::uncaught_exceptions(), 0);
        EXPECT_TRUE(std::current_exception() == mine);
        throw;
      }
    };
    EXPECT_EQ(thrown_by(catch_park_and_rethrow), std::to_string(index));
    EXPECT_FALSE(std::current_exception());
  });
}

// Parks with 1, 2, and so on up to `deepest` exceptions in flight.
void park_while_unwinding(barrier<>& meeting, int index, int in_flight, int deepest) {
  const auto during_unwinding = [&](void*) {
    EXPECT_EQ(std::uncaught_exceptions(), in_flight);
    in_flight == 1 ? meet_and_migrate(meeting) : migrate();
    EXPECT_EQ(std::uncaught_exceptions(), in_flight);
    if (in_flight < deepest) park_while_unwinding(meeting, index, in_flight + 1, deepest);
  };
  const auto unwind = [&] {
    const std::shared_ptr<void> guard{nullptr, during_unwinding};
    throw std::runtime_error{std::to_string(index)};
  };
  EXPECT_EQ(thrown_by(unwind), std::to_string(index));
  EXPECT_EQ(std::uncaught_exceptions(), in_flight - 1);
}

THREAD_TEST_ON(several_workers, exception_stress, is_counted_for_its_own_thread_after_parking_during_unwinding) {
  barrier meeting{throwers};
  in_parallel(throwers, [&](int index) { park_while_unwinding(meeting, index, 1, 1 + index % 3); });
}

THREAD_TEST(exception, of_a_parent_is_not_seen_by_a_child_that_runs_in_its_place) {
  const auto join_a_child = [](void*) {
    start([] {
      EXPECT_EQ(std::uncaught_exceptions(), 0);
      EXPECT_FALSE(std::current_exception());
    }).join();
  };
  try {
    const std::shared_ptr<void> guard{nullptr, join_a_child};
    throw std::runtime_error{"parent"};
  } catch (...) {
    join_a_child(nullptr);
    EXPECT_EQ(thrown_by([] { throw; }), "parent");
  }
}

}  // namespace
}  // namespace ldb::test
