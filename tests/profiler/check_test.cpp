#include "profiler/analysis/check.hpp"

#include <gtest/gtest.h>

#include <sstream>

#include "tests/profiler/script.hpp"

namespace ldb::test {
namespace {

using trace::event_kind;
using trace::no_chain;

constexpr auto shared = trace::lock_mode::shared;

// Thread 1 runs on worker 0, and thread 2 on worker 1.
class check : public testing::Test {
 protected:
  script s{3};
  const thread_id one = s.start("one", 0);
  const thread_id two = s.start("two", 1);
};

TEST_F(check, accepts_a_sound_trace) {
  const auto request = s.begin(one, "GET");
  s.acquire(one, "db", no_chain, shared).acquire(two, "db", no_chain, shared).release(one, "db", shared);
  s.wait_for(one, "db", no_chain).release(two, "db", shared).wake(one, two).run(one, 2).acquire(one, "db", no_chain);
  s.release(one, "db").mark(event_kind::request_suspend, one, request).mark(event_kind::request_resume, two, request);
  s.wake(one, two).stop(one, reason::condition).run(one).stop(one, reason::yield).run(one).stop(one, reason::exit);
  s.end(two, request).add({.kind = static_cast<event_kind>(200), .thread = 55});
  EXPECT_EQ(s.violations(), "");
}

TEST_F(check, finds_a_thread_that_runs_while_it_is_held_back) {
  const trace::event hold{.kind = event_kind::held_back, .detail = 1, .thread = one};
  s.stop(one, reason::yield).add(hold).add({.kind = event_kind::held_back, .thread = one}).run(one);
  s.stop(one, reason::yield).add(hold).run(one);
  EXPECT_EQ(s.violations(), "thread 1 runs while it is held back\n");
}

TEST_F(check, accepts_many_kernel_threads_at_once) {
  const thread_id first = s.spawn("", trace::no_worker, trace::spawned_kernel_thread);
  const thread_id second = s.spawn("", trace::no_worker, trace::spawned_kernel_thread);
  s.acquire(first, "db", no_chain).wait_for(second, "db", no_chain).release(first, "db").wake(second, first);
  s.run(second, trace::no_worker).acquire(second, "db", no_chain);
  EXPECT_EQ(s.violations(), "");
}

TEST_F(check, finds_a_thread_on_two_workers) {
  EXPECT_EQ(s.run(one, 2).violations(), "thread 1 runs here while it runs on worker 0\n");
}

TEST_F(check, finds_a_thread_that_runs_without_a_wake) {
  EXPECT_EQ(s.stop(one, reason::sleep).run(one).violations(), "thread 1 runs, but nothing ended its wait\n");
}

TEST_F(check, finds_switches_that_do_not_chain_up) {
  EXPECT_EQ(s.run(s.spawn("three")).violations(), "the worker leaves no thread, but was running thread 1\n");
}

TEST_F(check, finds_a_switch_without_a_reason) {
  EXPECT_EQ(s.stop(one, reason::none).violations(), "thread 1 leaves without a reason\n");
}

TEST_F(check, finds_a_pinned_thread_that_moves) {
  const thread_id pinned = s.spawn("pinned", 0, trace::spawned_pinned);
  s.run(pinned, 2).stop(pinned, reason::yield).stop(one, reason::exit).run(pinned, 0);
  EXPECT_EQ(s.violations(), "thread 3 runs here, but is pinned to worker 2\n");
}

TEST_F(check, finds_two_wakes_for_one_wait) {
  s.stop(one, reason::sleep).poll(one).poll(one);
  s.poll(two).poll(two);
  EXPECT_EQ(s.violations(),
            "thread 1 is woken, but has no wait left to end\nthread 2 is woken, but has no wait left to end\n");
}

TEST_F(check, finds_an_early_wake_without_its_wait) {
  EXPECT_EQ(s.poll(one).stop(one, reason::yield).violations(), "thread 1 was woken, but did not wait\n");
}

TEST_F(check, finds_events_outside_a_life) {
  s.stop(one, reason::exit).run(one).poll(9).add({.kind = event_kind::spawn, .thread = two});
  EXPECT_EQ(s.violations(),
            "thread 1 runs after its exit\nthread 9 is woken, but was never spawned\nthread 2 is spawned twice\n");
}

TEST_F(check, finds_a_deed_of_a_thread_that_is_not_running_there) {
  s.stop(one, reason::yield).acquire(one, "db", no_chain);
  s.add({.kind = event_kind::request_begin, .worker = 2, .thread = two, .object = 1});
  EXPECT_EQ(s.violations(),
            "thread 1 takes a lock while it is not running\n"
            "thread 2 works on a request here while it runs on worker 1\n");
}

TEST_F(check, finds_holds_that_overlap) {
  s.acquire(one, "a", no_chain).acquire(two, "a", no_chain);
  s.acquire(one, "b", no_chain, shared).acquire(two, "b", no_chain);
  s.acquire(one, "c", no_chain).acquire(two, "c", no_chain, shared);
  EXPECT_EQ(s.violations(),
            "thread 2 takes lock 0x10c0 while thread 1 holds it\n"
            "thread 2 takes lock 0x1100 while thread 1 holds it\n"
            "thread 2 takes lock 0x1140 while thread 1 holds it\n");
}

TEST_F(check, finds_releases_that_match_no_hold) {
  s.acquire(one, "a", no_chain).release(two, "a").release(one, "a", shared);
  EXPECT_EQ(s.violations(),
            "thread 2 releases lock 0x10c0, which it does not hold in that mode\n"
            "thread 1 releases lock 0x10c0, which it does not hold in that mode\n");
}

TEST_F(check, finds_requests_out_of_order) {
  const auto request = s.begin(one, "GET");
  s.mark(event_kind::request_begin, one, request).mark(event_kind::request_resume, one, request);
  s.mark(event_kind::request_suspend, one, request).mark(event_kind::request_suspend, one, request);
  s.end(one, request).end(one, request).mark(event_kind::request_resume, one, request).end(one, 8);
  EXPECT_EQ(s.violations(),
            "request 1 begins twice\nrequest 1 is resumed, but was not suspended\nrequest 1 is suspended twice\n"
            "request 1 ends twice\nrequest 1 goes on after its end\nrequest 8 never began\n");
}

TEST_F(check, finds_losses_out_of_order) {
  EXPECT_EQ(s.end_loss(1).begin_loss().begin_loss().violations(),
            "a loss ends that never began\na loss begins before the last one ended\n");
}

TEST_F(check, forgives_what_a_loss_may_have_taken) {
  s.acquire(one, "a", no_chain).stop(one, reason::sleep).begin_loss().run(two, 1).end_loss(9);
  s.acquire(two, "a", no_chain).release(two, "b").end(two, 8).stop(two, reason::condition).run(two, 1);
  s.run(one).poll(40).run(40, 2);
  EXPECT_EQ(s.violations(), "");
}

TEST_F(check, is_strict_again_about_what_it_sees_after_a_loss) {
  s.stop(two, reason::exit).begin_loss().end_loss(9);
  s.stop(one, reason::yield).run(one).stop(one, reason::sleep).run(one).run(two, 1);
  EXPECT_EQ(s.violations(), "thread 1 runs, but nothing ended its wait\nthread 2 runs after its exit\n");
}

TEST_F(check, counts_all_violations_and_lists_the_first) {
  for (thread_id stranger = 100; stranger < 200; ++stranger) s.poll(stranger);
  std::istringstream input{s.bytes()};
  const analysis::check_result result = analysis::check_trace(input);
  EXPECT_EQ(result.violations, 100U);
  ASSERT_EQ(result.first_violations.size(), analysis::check_result::max_listed);
  EXPECT_EQ(result.first_violations[0].event_number, 5U);
}

TEST(check_details, validates_calls_zones_and_samples) {
  script s;
  const thread_id thread = s.start("thread");
  const trace::chain_id where = s.call_site("parse");
  s.at(10).call(thread, where, 5).call(thread, where, 11).call(thread, trace::no_chain, 5);
  s.stop(thread, reason::yield).open_call(thread, where, 5).call(thread, where, 5);
  s.zones(thread, {{9, "+zone"}}).zones(thread, {{8, "-zone"}});
  s.writer().add(trace::sample{.time = 5, .thread = thread});
  EXPECT_EQ(s.violations(),
            "the zones of thread 1 go back in time\n"
            "a sample lacks its stack pointer or its instruction pointer\n"
            "an event tells of a time after its own\n"
            "a call has no function\n"
            "thread 1 returns from a call while it is not running\n");
}

}  // namespace
}  // namespace ldb::test
