// Threads and their handles.
#include <algorithm>
#include <array>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "tests/runtime/harness.hpp"

namespace ldb::test {
namespace {

int add(int left, int right) { return left + right; }

THREAD_TEST(spawn, calls_whatever_is_invocable) {
  EXPECT_EQ(spawn(add, 2, 3).join(), 5);
  EXPECT_EQ(spawn(&std::string::size, std::string{"four"}).join(), 4U);
  EXPECT_EQ(spawn({.name = "adder"}, add, 1, 1).join(), 2);
}

THREAD_TEST(spawn, copies_arguments_unless_they_are_wrapped) {
  std::string text = "before";
  latch changed{1};
  thread<std::string> copier = spawn([&](const std::string& copy) { return changed.wait(), copy; }, text);
  text = "after";
  changed.count_down();
  EXPECT_EQ(copier.join(), "before");

  spawn([](std::string& original) { original = "theirs"; }, std::ref(text)).join();
  EXPECT_EQ(text, "theirs");
}

THREAD_TEST(spawn, moves_closures_arguments_and_results) {
  auto sum = [left = std::make_unique<int>(1)](std::unique_ptr<int> right) {
    return std::make_unique<int>(*left + *right);
  };
  EXPECT_EQ(*spawn(std::move(sum), std::make_unique<int>(2)).join(), 3);
}

template <std::size_t Alignment>
void expect_aligned_closures() {
  struct alignas(Alignment) aligned {
    std::uintptr_t operator()() const { return reinterpret_cast<std::uintptr_t>(this); }
  };
  std::array<thread<std::uintptr_t>, 8> threads;
  for (auto& each : threads) each = spawn(aligned{});
  for (auto& each : threads) EXPECT_EQ(each.join() % Alignment, 0U);
}

THREAD_TEST(spawn, aligns_over_aligned_closures) {
  expect_aligned_closures<32>();
  expect_aligned_closures<128>();
  expect_aligned_closures<4096>();
}

THREAD_TEST(spawn, takes_a_large_closure) {
  std::array<int, 4000> ones{};
  ones.fill(1);
  EXPECT_EQ(spawn([ones] { return std::accumulate(ones.begin(), ones.end(), 0); }).join(), 4000);
}

THREAD_TEST(spawn, destroys_the_closure_in_the_thread_where_it_may_wait) {
  thread_id destroyed_by = 0;
  const auto wait_and_note = [&](void*) {
    sleep_for(100us);
    destroyed_by = this_thread::id();
  };
  thread<> owner = spawn([held = std::shared_ptr<void>{nullptr, wait_and_note}] {});
  const thread_id expected = owner.id();
  owner.join();
  EXPECT_EQ(destroyed_by, expected);
}

THREAD_TEST(spawn, starts_nothing_if_copying_an_argument_throws) {
  struct uncopyable {
    uncopyable() = default;
    uncopyable(const uncopyable&) { throw std::runtime_error{"no copy"}; }
  };
  const uncopyable argument;
  const std::uint64_t before = stats().spawned;
  EXPECT_EQ(thrown_by([&] { spawn([](const uncopyable&) {}, argument); }), "no copy");
  EXPECT_EQ(stats().spawned, before);
}

THREAD_TEST(spawn, from_a_kernel_thread_uses_the_running_runtime) {
  const std::uint64_t before = stats().spawned;
  kernel_thread{[] { EXPECT_EQ(spawn(add, 1, 2).join(), 3); }}.join();
  EXPECT_EQ(stats().spawned, before + 1);
}

THREAD_TEST(spawn, places_a_thread_on_its_worker_modulo_their_number) {
  const int workers = stats().workers;
  for (int worker = 0; worker < 2 * workers + 1; ++worker)
    EXPECT_EQ(spawn({.pinned = true, .worker = worker}, this_thread::worker).join(), worker % workers);
  EXPECT_THROW(start({.worker = -1}, [] {}), std::system_error);
}

THREAD_TEST(spawn, places_a_thread_on_the_worker_of_its_spawner_by_default) {
  for (int worker = 0; worker < stats().workers; ++worker) {
    start({.pinned = true, .worker = worker}, [&] {
      EXPECT_EQ(spawn({.pinned = true}, this_thread::worker).join(), worker);
    }).join();
  }
}

THREAD_TEST_ON(several_workers, spawn_stress, a_pinned_thread_never_migrates) {
  mutex shared;
  in_parallel(12, [&](int index) {
    start({.pinned = true, .worker = index % 2}, [&] {
      const pid_t home = gettid();
      const std::function<void()> waits[] = {
          yield,
          [] { sleep_for(20us); },
          [] { blocking([] {}); },
          [] { start(yield).join(); },
          [&] { start({.pinned = true, .worker = index + 1}, [] {}).join(); },
          [&] { with_lock(shared, [&] { yield(); }); },
      };
      for (int round = 0; round < scaled(120); ++round) {
        waits[round % std::ssize(waits)]();
        ASSERT_EQ(this_thread::worker(), index % 2);
        ASSERT_EQ(gettid(), home);
      }
    }).join();
  });
}

THREAD_TEST(thread, is_empty_by_default_and_after_join_or_detach) {
  thread<> handles[] = {{}, start([] {}), start([] {})};
  EXPECT_TRUE(handles[1].joinable());
  handles[1].join();
  handles[2].detach();
  for (thread<>& empty : handles) {
    EXPECT_FALSE(empty.joinable());
    EXPECT_EQ(empty.id(), 0U);
    empty.cancel();
    empty.detach();
    EXPECT_THROW(empty.join(), std::system_error);
    EXPECT_THROW(empty.join(moment), std::system_error);
  }
}

THREAD_TEST(thread, rethrows_at_join) {
  thread<int> failing = spawn([]() -> int { throw std::runtime_error{"from the thread"}; });
  EXPECT_EQ(thrown_by([&] { failing.join(); }), "from the thread");
  EXPECT_FALSE(failing.joinable());
  EXPECT_THROW(start([] { throw 5; }).join(patience), int);
}

THREAD_TEST(thread, refuses_to_join_itself) {
  latch assigned{1};
  latch tried{1};
  thread<> self;
  self = start([&] {
    assigned.wait();
    EXPECT_THROW(self.join(), std::system_error);
    tried.count_down();
  });
  assigned.count_down();
  tried.wait();
  self.join();
}

THREAD_TEST(thread, is_still_joinable_after_a_time_out) {
  in_mixed_parallel(3, [](int) {
    latch go{1};
    thread<int> slow = spawn([&] { return go.wait(), 9; });
    EXPECT_FAILS(slow.join(0s), errc::timed_out);
    EXPECT_FAILS(slow.join(moment), errc::timed_out);
    ASSERT_TRUE(slow.joinable());
    go.count_down();
    EXPECT_EQ(slow.join(patience).value(), 9);
  });
}

THREAD_TEST(thread, runs_on_when_its_handle_is_dropped_or_overwritten) {
  semaphore go{0};
  latch done{2};
  const auto body = [&] {
    EXPECT_OK(go.acquire(patience));
    done.count_down();
  };
  {
    thread<> handle = start(body);
    thread<> second = start(body);
    const thread_id second_id = second.id();
    handle = std::move(second);
    EXPECT_EQ(handle.id(), second_id);
  }
  go.release(2);
  done.wait();
}

THREAD_TEST(thread_stress, frees_its_result_however_detach_and_exit_race) {
  std::atomic<int> alive{0};
  in_mixed_parallel(3, [&](int) {
    for (int round = 0; round < scaled(500); ++round) {
      thread<counted> racing = spawn({.worker = round}, [&] { return counted{alive}; });
      spin_for(random_delay(30us));
      if (round % 2 == 0) racing.cancel();
    }
  });
  EXPECT_TRUE(eventually([&] { return alive == 0 && stats().threads == 1; })) << alive << " results remain";
}

void throw_from_a_detached_thread(bool detach_first) {
  set_alarm();
  run([&] {
    latch go{1};
    thread<> failing = start({.name = "careless"}, [&] {
      go.wait();
      throw std::runtime_error{"nobody catches this"};
    });
    if (detach_first) failing.detach();
    go.count_down();
    EXPECT_TRUE(eventually([] { return stats().threads == 1; }));
  });
}

TEST(thread, that_throws_while_detached_is_named_and_terminates) {
  EXPECT_EXIT(throw_from_a_detached_thread(true), testing::KilledBySignal(SIGABRT), "careless.*nobody catches this");
}

TEST(thread, that_is_detached_after_it_threw_is_named_and_terminates) {
  EXPECT_EXIT(throw_from_a_detached_thread(false), testing::KilledBySignal(SIGABRT), "careless.*nobody catches this");
}

THREAD_TEST(this_thread, id_is_the_one_that_the_handle_shows) {
  thread<thread_id> child = spawn(this_thread::id);
  const thread_id from_handle = child.id();
  EXPECT_EQ(child.join(), from_handle);
  EXPECT_NE(this_thread::id(), from_handle);
}

TEST(this_thread, ids_are_never_zero_and_never_reused) {
  std::vector<thread_id> ids{this_thread::id()};
  mutex guard;
  const auto note = [&] { with_lock(guard, [&] { ids.push_back(this_thread::id()); }); };
  for (int runtime = 0; runtime < 3; ++runtime) {
    run([&] {
      in_mixed_parallel(6, [&](int) {
        note();
        for (int child = 0; child < 200; ++child) start(note).join();
      });
    });
  }
  std::sort(ids.begin(), ids.end());
  EXPECT_NE(ids.front(), 0U);
  EXPECT_TRUE(std::adjacent_find(ids.begin(), ids.end()) == ids.end());
}

TEST(this_thread, works_on_a_kernel_thread_without_a_runtime) {
  const thread_id mine = this_thread::id();
  EXPECT_EQ(this_thread::worker(), -1);
  EXPECT_FALSE(this_thread::cancelled());
  this_thread::yield();
  const deadline end{moment};
  EXPECT_OK(this_thread::sleep_until(end));
  EXPECT_TRUE(end.expired());
  EXPECT_EQ(this_thread::id(), mine);
  EXPECT_EQ(stats().workers, 0) << "none of this should start a runtime";
}

THREAD_TEST(allocator, throws_when_it_cannot_allocate) {
  if (sanitized()) GTEST_SKIP() << "a sanitizer's allocator aborts";
  static const volatile std::size_t too_much = std::size_t{1} << 60;
  EXPECT_THROW(::operator delete(::operator new(too_much)), std::bad_alloc);
}

}  // namespace
}  // namespace ldb::test
