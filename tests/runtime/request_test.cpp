// Requests show only in a trace. These tests use them in every way allowed, so that `ldbprof check` can judge it.
#include <memory>
#include <optional>
#include <stdexcept>
#include <vector>

#include "tests/runtime/harness.hpp"

namespace ldb::test {
namespace {

// NOLINTBEGIN(bugprone-use-after-move): a request that was moved from is an empty one
THREAD_TEST(request_stress, has_a_number_of_its_own_only_while_profiling) {
  const request outer{"outer"};
  const request inner{std::string{"a name that is gone before the request ends"}};
  EXPECT_EQ(outer.id() != 0, profiled());
  EXPECT_EQ(inner.id() != outer.id(), profiled());
}

THREAD_TEST(request_stress, takes_its_number_along_when_it_moves) {
  request first{"moved"};
  const std::uint64_t number = first.id();
  request second = std::move(first);
  EXPECT_EQ(first.id(), 0U);
  EXPECT_EQ(second.id(), number);

  request third{"overwritten"};
  third = std::move(second);
  request& same = third;
  third = std::move(same);
  yield();
  EXPECT_EQ(third.id(), number);
  first.suspend();
  first.resume();
  EXPECT_EQ(first.id(), 0U);
}
// NOLINTEND(bugprone-use-after-move)

THREAD_TEST(request_stress, is_handed_on_with_suspend_and_resume) {
  const int count = scaled(200);
  channel<std::pair<request, std::uint64_t>> jobs{4};
  std::atomic<int> served{0};
  thread<> servers = start([&] {
    in_mixed_parallel(3, [&](int) {
      while (auto job = jobs.receive()) {
        job->first.resume();
        yield();
        served += job->first.id() == job->second ? 1 : 0;
      }
    });
  });
  for (int index = 0; index < count; ++index) {
    request tagged{"handed on"};
    const std::uint64_t number = tagged.id();
    tagged.suspend();
    EXPECT_OK(jobs.send({std::move(tagged), number}));
  }
  jobs.close();
  servers.join();
  EXPECT_EQ(served, count);
}

THREAD_TEST(request_stress, may_end_suspended_out_of_order_or_before_the_threads_that_inherit_it) {
  in_parallel(4, [](int) {
    for (int round = 0; round < scaled(50); ++round) {
      std::optional<request> open[] = {request{"first"}, request{"second"}, request{"third"}};
      const std::uint64_t inherited = open[2]->id();
      thread<> heir = start([&] {
        sleep_for(random_delay(50us));
        EXPECT_EQ(request{"of the heir"}.id() != inherited, profiled());
      });
      if (round % 2 == 0) open[2]->suspend();
      for (int step = 0; step < 3; ++step) {
        open[(round + step) % 3].reset();
        yield();
      }
      heir.join();
    }
  });
}

THREAD_TEST(request_stress, may_outlive_the_thread_that_began_it) {
  for (const bool suspends : {true, false}) {
    request orphan = spawn([&] {
                       request made{"orphan"};
                       if (suspends) made.suspend();
                       return made;
                     }).join();
    if (suspends) orphan.resume();
    yield();
    EXPECT_EQ(orphan.id() != 0, profiled());
  }
}

}  // namespace
}  // namespace ldb::test
