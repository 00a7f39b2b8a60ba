// How many stacks there can be, how large they are, and what happens at their limits.
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "tests/runtime/harness.hpp"

namespace ldb::test {
namespace {

// Uses about `bytes` of stack, waits at the bottom, and checks on the way up that nobody wrote to its frames.
[[gnu::noinline]] bool descend_frames(std::size_t bytes, char mark) {
  volatile char frame[1024];
  frame[0] = mark;
  frame[sizeof frame - 1] = mark;
  const bool intact = bytes > sizeof frame ? descend_frames(bytes - sizeof frame, mark) : (yield(), true);
  return intact && frame[0] == mark && frame[sizeof frame - 1] == mark;
}

THREAD_TEST(stack, is_private_to_its_thread) {
  in_parallel(50, [](int index) { EXPECT_TRUE(descend_frames(128 << 10, static_cast<char>(index))); });
}

TEST(stack, has_the_size_that_the_config_or_the_variable_asks_for) {
  const auto go_deep = [] { return spawn(descend_frames, 2 << 20, 'd').join(); };
  const scoped_variable large{"LDB_STACK", "4M"};
  EXPECT_TRUE(run(go_deep));
  const scoped_variable small{"LDB_STACK", "64K"};
  EXPECT_TRUE(run({.stack_bytes = (4 << 20) + 1}, go_deep));
}

void overflow(const std::function<void()>& body) {
  set_alarm();
  run({.max_stack_bytes = 8 << 20}, [&] {
    in_parallel(4, [](int) { yield(); });  // so that the stack is a reused one
    start({.name = "bottomless"}, body).join();
  });
}

// The limit is that of a guarded stack, or that of a linked one.
constexpr const char* overflow_message =
    R"(stack overflow: thread [0-9]+ "bottomless" \(spawned at [^ ]+\+0x[0-9a-f]+\) needs more than its (256 KiB|8 MiB))";

TEST(stack, overflow_names_the_thread_its_spawn_site_and_the_limit) {
  if (sanitized()) GTEST_SKIP() << "the sanitizer reports it";
  EXPECT_DEATH(overflow([] { descend_frames(SIZE_MAX, 'o'); }), overflow_message);
}

// Unless the compiler probes the frame, this write lands far beyond the guard.
[[gnu::noinline]] void touch_the_far_end_of_one_frame() {
  volatile char frame[64 << 20];
  frame[0] = 1;
  frame[1] = frame[0];
}

TEST(stack, one_frame_larger_than_the_stack_is_an_overflow) {
  if (sanitized()) GTEST_SKIP() << "the sanitizer reports it";
  EXPECT_DEATH(overflow(touch_the_far_end_of_one_frame), overflow_message);
}

TEST(stack, a_wild_pointer_is_not_called_an_overflow) {
  if (sanitized()) GTEST_SKIP() << "the sanitizer reports it";
  static int* volatile nowhere = nullptr;
  EXPECT_EXIT(overflow([] { *nowhere = 1; }), testing::KilledBySignal(SIGSEGV), "^$");
}

THREAD_TEST(stack, a_hundred_thousand_threads_can_be_parked) {
  if (stats().stack_guards != "madvise") GTEST_SKIP() << "vm.max_map_count limits the threads on this kernel";
  const int count = sanitized() ? 2'000 : 100'000;
  latch parked{count};
  latch go{1};
  scope crowd;
  for (int index = 0; index < count; ++index) {
    crowd.spawn([&] {
      parked.count_down();
      go.wait();
    });
  }
  parked.wait();
  EXPECT_EQ(stats().threads, count + 1U);
  EXPECT_GE(stats().stacks, count + 0U);
  go.count_down();
  crowd.join();
}

long count_leaves(int depth) {
  if (depth == 0) return 1;
  thread<long> children[10];
  for (thread<long>& child : children) child = spawn(count_leaves, depth - 1);
  long leaves = 0;
  for (thread<long>& child : children) leaves += child.join();
  return leaves;
}

THREAD_TEST_ON(setup{.may_shuffle = false}, stack, fork_and_join_runs_depth_first_on_few_stacks) {
  if (sanitized()) GTEST_SKIP() << "a sanitizer takes a millisecond to start a thread";
  EXPECT_EQ(count_leaves(5), 100'000);
  EXPECT_LT(stats().stacks, 2'000U) << "breadth first, the 11,111 parents would all be parked at once";
}

THREAD_TEST(stack, is_reused_by_the_next_thread) {
  for (int round = 0; round < 5'000; ++round) start(yield).join();
  EXPECT_LT(stats().stacks, 1'000U);
}

PROCESS_TEST(stack, spawn_names_the_address_space_limit_and_the_other_threads_go_on) {
  if (sanitized()) GTEST_SKIP() << "a sanitizer cannot run under RLIMIT_AS";
  run_checked({}, [] {
    constexpr std::size_t most_threads = 1'000'000;
    std::vector<thread<>> threads;
    threads.reserve(most_threads);
    latch go{1};
    std::atomic<std::size_t> finished{0};
    in_parallel(64, [](int) { let_others_park(); });  // the C library maps an arena for each worker

    rlimit limit{};
    ASSERT_EQ(getrlimit(RLIMIT_AS, &limit), 0);
    limit.rlim_cur = std::stoul(read_file("/proc/self/statm")) * getpagesize() + (256 << 20);
    ASSERT_EQ(setrlimit(RLIMIT_AS, &limit), 0);

    const auto wait_and_finish = [&] {
      go.wait();
      ++finished;
    };
    try {
      while (threads.size() < most_threads) threads.push_back(spawn(wait_and_finish));
      ADD_FAILURE() << "spawn never failed";
    } catch (const std::system_error& error) {
      EXPECT_CONTAINS(error.what(), "RLIMIT_AS");
    }
    let_others_park();
    go.count_down();
    for (thread<>& each : threads) each.join();
    EXPECT_GT(finished, 100U);
    EXPECT_EQ(finished, threads.size());
    EXPECT_EQ(spawn([] { return 1; }).join(), 1);
  });
}

}  // namespace
}  // namespace ldb::test
