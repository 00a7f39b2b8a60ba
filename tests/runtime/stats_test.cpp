#include <sstream>
#include <string>

#include "tests/runtime/harness.hpp"

// Outside namespace ldb, whose frames the graph leaves out.
namespace {

// The side effects differ, and follow the calls, so that the compiler neither merges the callers nor jumps from them.
std::atomic<int> calls{0};

[[gnu::noinline]] void shared_helper() { ldb::sleep_for(std::chrono::microseconds{10}), calls += 1; }
[[gnu::noinline]] void first_caller() { shared_helper(), calls += 2; }
[[gnu::noinline]] void second_caller() { shared_helper(), calls += 3; }
[[gnu::noinline]] void yielding_caller() { ldb::yield(), calls += 4; }

}  // namespace

namespace ldb::test {
namespace {

TEST(stats, is_empty_while_no_runtime_runs) {
  run([] {});
  const statistics seen = stats();
  EXPECT_EQ(seen.workers, 0);
  EXPECT_EQ(seen.io_backend, "");
  EXPECT_EQ(seen.threads + seen.spawned + seen.switches + seen.stacks, 0U);
}

THREAD_TEST(stats, starts_afresh_with_each_runtime) {
  const statistics seen = stats();
  EXPECT_GE(seen.workers, 1);
  EXPECT_TRUE(seen.stack_guards == "madvise" || seen.stack_guards == "mprotect") << seen.stack_guards;
  EXPECT_EQ(seen.threads, 1U);
  EXPECT_EQ(seen.spawned, 1U);
  EXPECT_GE(seen.stacks, 1U);
  EXPECT_EQ(seen.timers + seen.blocking_threads, 0U);
}

THREAD_TEST(stats, counts_threads_timers_and_switches) {
  const statistics before = stats();
  scope sleepers;
  for (int index = 0; index < 10; ++index) sleepers.spawn({.worker = index}, [] { sleep_for(1h); });
  EXPECT_TRUE(eventually([] { return stats().timers == 10; }));
  for (const statistics& seen : {stats(), blocking(stats)}) {
    EXPECT_EQ(seen.threads, 11U);
    EXPECT_EQ(seen.spawned, before.spawned + 10);
    EXPECT_GE(seen.switches, before.switches + 10);
    EXPECT_GE(seen.stacks, 11U);
  }
  sleepers.cancel();
}

THREAD_TEST_ON(several_workers, stats, counts_steals) {
  const auto force_a_steal = [] {
    std::atomic<bool> ran{false};
    thread<> child = start([&] { ran = true; });
    EXPECT_TRUE(spin_until([&] { return ran.load(); }));
    child.join();
    return stats().steals > 0;
  };
  EXPECT_TRUE(eventually(force_a_steal));
}

TEST(stats, may_be_read_while_runtimes_start_and_stop) {
  std::atomic<bool> done{false};
  std::thread reader{[&] {
    for (; !done; spin_for(random_delay(20us))) EXPECT_LT(stats().threads, 1'000'000U) << "a count fell below zero";
  }};
  for (int round = 0; round < 20; ++round) run([] { in_parallel(50, [](int) { yield(); }); });
  done = true;
  reader.join();
}

std::string graph() {
  std::ostringstream dot;
  write_blocking_graph(dot);
  return dot.str();
}

// The statements of a graph that declare a node whose text has `part`.
int nodes_with(const std::string& dot, std::string_view part) {
  std::istringstream lines{dot};
  int count = 0;
  for (std::string line; std::getline(lines, line);)
    count += occurrences(line, " -> ") == 0 && occurrences(line, "label=") > 0 && occurrences(line, part) > 0 ? 1 : 0;
  return count;
}

PROCESS_TEST(blocking_graph, has_a_node_for_each_caller_of_one_helper) {
  run([] {
    in_parallel(4, [](int) {
      for (int round = 0; round < 10; ++round) first_caller(), second_caller(), yielding_caller();
    });
  });
  const std::string dot = graph();
  EXPECT_CONTAINS(dot, "digraph");
  EXPECT_EQ(nodes_with(dot, "shared_helper"), 2) << dot;
  for (const char* caller : {"first_caller", "second_caller", "yielding_caller"})
    EXPECT_EQ(nodes_with(dot, caller), 1) << dot;
  EXPECT_CONTAINS(dot, "stats_test.cpp:");
  EXPECT_GE(occurrences(dot, " -> "), 3) << dot;
}

PROCESS_TEST(blocking_graph, is_empty_before_any_runtime) {
  const std::string dot = graph();
  EXPECT_CONTAINS(dot, "digraph");
  EXPECT_EQ(occurrences(dot, " -> "), 0) << dot;
}

PROCESS_TEST(blocking_graph, may_be_written_while_threads_run) {
  run([] {
    for (int round = 0; round < 2; ++round) first_caller();  // two blocking points make an edge
    scope busy;
    for (int index = 0; index < 4; ++index) {
      busy.spawn([] {
        while (!this_thread::cancelled()) second_caller();
      });
    }
    EXPECT_CONTAINS(graph(), "first_caller");
    busy.cancel();
  });
}

}  // namespace
}  // namespace ldb::test
