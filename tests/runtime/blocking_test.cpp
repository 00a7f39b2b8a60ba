#include <unistd.h>

#include <algorithm>
#include <memory>
#include <stdexcept>

#include "tests/runtime/harness.hpp"

namespace ldb::test {
namespace {

THREAD_TEST(blocking, gives_the_result_of_a_call_off_the_workers) {
  EXPECT_EQ(blocking(this_thread::worker), -1);
  EXPECT_EQ(*blocking([owned = std::make_unique<int>(3)]() mutable { return std::move(owned); }), 3);
  EXPECT_GE(this_thread::worker(), 0);
}

THREAD_TEST(blocking, rethrows_and_goes_on_working) {
  EXPECT_EQ(thrown_by([] { blocking([] { throw std::runtime_error{"from the pool"}; }); }), "from the pool");
  EXPECT_EQ(std::uncaught_exceptions(), 0);
  EXPECT_EQ(blocking([] { return 1; }), 1);
}

THREAD_TEST(blocking, brings_errno_back) {
  EXPECT_EQ(blocking([] { return close(-1); }), -1);
  EXPECT_EQ(errno, EBADF);
  in_parallel(8, [](int index) {
    for (int round = 0; round < 20; ++round) {
      blocking([&] { errno = 1000 + index; });
      ASSERT_EQ(errno, 1000 + index);
      // The idiom for calls such as readdir and strtol, which leave errno alone when they succeed.
      errno = 0;
      blocking([] {});
      ASSERT_EQ(errno, 0);
    }
  });
}

THREAD_TEST_ON(one_worker, blocking, delays_no_one) {
  std::atomic<bool> others_ran{false};
  thread<> caller =
      start([&] { EXPECT_TRUE(blocking([&] { return spin_until([&] { return others_ran.load(); }); })); });
  let_others_park();
  in_parallel(4, [](int) { blocking([] {}); });
  others_ran = true;
  caller.join();
}

THREAD_TEST(blocking, runs_many_calls_at_once) {
  constexpr int calls = 40;
  for (int round = 0; round < 3; ++round) {
    latch all_inside{calls};
    in_parallel(calls, [&](int) { blocking([&] { all_inside.arrive_and_wait(); }); });
  }
  EXPECT_GE(stats().blocking_threads, std::uint64_t{calls});
}

TEST(blocking, runs_no_more_calls_at_once_than_the_config_allows) {
  std::atomic<int> inside{0};
  std::atomic<int> done{0};
  const auto call = [&] {
    EXPECT_LE(++inside, 3);
    std::this_thread::sleep_for(500us);
    --inside;
    ++done;
  };
  run({.blocking_threads = 3}, [&] {
    in_parallel(30, [&](int) { blocking(call); });
    EXPECT_LE(stats().blocking_threads, 3U);
  });
  EXPECT_EQ(done, 30);
}

THREAD_TEST(blocking, is_an_ordinary_call_on_a_kernel_thread) {
  const auto expect_ordinary = [] { EXPECT_EQ(blocking(gettid), gettid()); };
  kernel_thread{expect_ordinary}.join();
  blocking(expect_ordinary);
}

THREAD_TEST(blocking, may_spawn_and_join) {
  EXPECT_GE(blocking([] { return spawn(this_thread::worker).join(); }), 0);
}

THREAD_TEST(blocking_stress, gives_each_caller_its_own_result) {
  in_parallel(16, [](int index) {
    for (int round = 0; round < scaled(100); ++round) ASSERT_EQ(blocking([&] { return index * round; }), index * round);
  });
}

}  // namespace
}  // namespace ldb::test
