// Waits for other threads: channels, semaphores, joins and hand-offs. Every figure is in microseconds, and exact.
#include <gtest/gtest.h>

#include "profiler/export/cause_text.hpp"
#include "tests/profiler/script.hpp"

namespace ldb::test {
namespace {

constexpr std::uint64_t pool = 0x7000;

// It sleeps in that function, which gives its time a place.
void nap_in(script& s, thread_id thread, const std::string& function, std::uint64_t length) {
  s.stop(thread, reason::sleep, s.site({function})).after(length).poll(thread).run(thread);
}

TEST(thread_delay, goes_to_what_the_waker_was_doing) {
  for (const reason why : {reason::channel_receive, reason::channel_send, reason::condition, reason::semaphore,
                           reason::latch, reason::barrier, reason::once, reason::select, reason::join}) {
    script s;
    const thread_id client = s.start("client");
    const auto request = s.begin(client, "GET");
    s.stop(client, why, s.site({"await_answer"}));
    const thread_id producer = s.start("producer");
    nap_in(s, producer, "produce", 7000);
    s.after(500).wake(client, producer).stop(producer, reason::exit).run(client).end(client, request);

    const analysis::report report = s.report();
    EXPECT_EQ(s.violations(), "");
    EXPECT_EQ(delays_of(report), (delays{{"produce sleep", 7000}, {"[producer] compute", 500}}));
    EXPECT_EQ(report.causes.at(0).parts.at(0).waiter_site.function()->function, "await_answer");
  }
}

TEST(thread_delay, behind_a_plain_kernel_thread_does_not_say_that_it_computed) {
  script s;
  const thread_id outsider = s.spawn("", trace::no_worker, trace::spawned_kernel_thread);
  const thread_id client = s.start("client");
  const auto request = s.begin(client, "GET");
  s.stop(client, reason::channel_receive, s.site({"await_token"}));
  s.at(15'000).wake(client, outsider).run(client).end(client, request);

  const analysis::cause first = s.report().causes.at(0);
  EXPECT_EQ(first.kind(), analysis::way_kind::queue);
  EXPECT_EQ(exporting::cause_name(first), "a plain kernel thread");
  EXPECT_EQ(first.parts.at(0).waiter_site.function()->function, "await_token");
}

TEST(thread_delay, that_recurs_is_not_counted_as_a_single_stall) {
  script s;
  const thread_id client = s.spawn("client");
  const thread_id reloader = s.start("reloader");
  for (int round = 0; round < 10; ++round) {
    s.stop(reloader, reason::yield).run(client);
    const auto request = s.begin(client, "GET");
    s.stop(client, reason::condition, s.site({"await_config"})).run(reloader);
    nap_in(s, reloader, "reload", 10'000);
    s.wake(client, reloader).stop(reloader, reason::yield).run(client).end(client, request);
    s.stop(client, reason::yield).run(reloader);
  }
  const analysis::report report = s.report();
  EXPECT_EQ(delays_of(report), (delays{{"reload sleep", 100'000}}));
  EXPECT_EQ(report.causes.at(0).stalls.count, 0U);
}

TEST(thread_delay, follows_a_pipeline_and_a_lock_at_its_end) {
  script s;
  const thread_id holder = s.start("holder");
  s.acquire(holder, "db", s.site({"rebuild"})).stop(holder, reason::sleep, s.site({"rebuild"}));
  const thread_id first = s.start("first");
  s.wait_for(first, "db", s.site({"load"}));
  const thread_id second = s.start("second");
  s.stop(second, reason::channel_receive);
  const thread_id client = s.start("client");
  const auto request = s.begin(client, "GET");
  s.stop(client, reason::channel_receive);

  s.at(9000).poll(holder).run(holder).release(holder, "db").wake(first, holder).stop(holder, reason::exit).run(first);
  nap_in(s, first, "decode", 2000);
  s.wake(second, first).stop(first, reason::exit).run(second);
  nap_in(s, second, "encode", 1000);
  s.wake(client, second).stop(second, reason::exit).run(client).end(client, request);

  EXPECT_EQ(delays_of(s.report()), (delays{{"rebuild lock", 9000}, {"decode sleep", 2000}, {"encode sleep", 1000}}));
}

TEST(thread_delay, of_a_holder_that_waits_on_a_channel_goes_to_the_sender) {
  script s;
  const thread_id holder = s.start("holder");
  s.acquire(holder, "db", s.site({"update"})).stop(holder, reason::channel_receive);
  const thread_id client = s.start("client");
  const auto request = s.begin(client, "GET");
  s.wait_for(client, "db", s.site({"handler"}));
  const thread_id sender = s.start("sender");
  nap_in(s, sender, "fetch", 6000);
  s.wake(holder, sender).stop(sender, reason::exit).run(holder).release(holder, "db").wake(client, holder);
  s.stop(holder, reason::exit).run(client).end(client, request);

  EXPECT_EQ(delays_of(s.report()), (delays{{"fetch sleep", 6000}}));
}

TEST(thread_delay, stays_at_the_wait_if_it_timed_out_or_was_cancelled) {
  for (const trace::outcome how : {trace::outcome::timed_out, trace::outcome::cancelled}) {
    script s;
    const thread_id client = s.start("client");
    const auto request = s.begin(client, "GET");
    s.stop(client, reason::channel_receive, s.site({"await_answer"}));
    const thread_id watchdog = s.start("watchdog");
    nap_in(s, watchdog, "patrol", 5000);
    const bool timed_out = how == trace::outcome::timed_out;
    s.add({.kind = trace::event_kind::wake,
           .detail = static_cast<std::uint8_t>(how),
           .thread = client,
           .other = timed_out ? 0 : watchdog});
    s.stop(watchdog, reason::exit).run(client).end(client, request);

    EXPECT_EQ(delays_of(s.report()), (delays{{timed_out ? "await_answer sleep" : "await_answer queue", 5000}}));
  }
}

TEST(thread_delay, spares_a_waker_that_was_only_waiting_for_its_own_client) {
  script s;
  const thread_id other = s.start("other");
  s.stop(other, reason::io_read, s.site({"read_command"}), 8);
  const thread_id client = s.start("client");
  const auto request = s.begin(client, "GET");
  s.stop(client, reason::condition, s.site({"take_slot"}));
  const auto others = s.at(8000).poll(other).run(other).begin(other, "PING");
  s.wake(client, other).end(other, others).stop(other, reason::exit).run(client).end(client, request);

  EXPECT_EQ(delays_of(s.report()), (delays{{"take_slot queue", 8000}}));
}

// Each of the waiters was woken by the one ahead of it, so the last one's chain is as long as the queue.
TEST(thread_delay, of_a_long_queue_at_a_semaphore_goes_to_the_stall_and_its_backlog) {
  constexpr std::uint64_t waiters = 50'000;
  script s;
  const auto take = s.site({"take"});
  const auto query = s.site({"query"});
  std::vector<std::pair<thread_id, std::uint64_t>> queue;
  thread_id holder = s.start("holder");
  s.stop(holder, reason::sleep, s.site({"build_report"}));
  for (std::uint64_t count = 0; count < waiters; ++count) {
    const thread_id client = s.start("client");
    queue.emplace_back(client, s.begin(client, "GET"));
    s.stop(client, reason::semaphore, take, pool);
  }
  s.at(400'000).poll(holder).run(holder);
  for (const auto& [client, request] : queue) {
    s.wake(client, holder).stop(holder, reason::exit).run(client);
    s.stop(client, reason::sleep, query).after(2).poll(client).run(client).end(client, request);
    holder = client;
  }

  EXPECT_EQ(delays_of(s.report()), (delays{{"build_report sleep", waiters * 400'000},
                                           {"build_report sleep backlog", waiters * (waiters - 1)},
                                           {"query sleep", 2 * waiters}}));
}

// The stage takes 100 µs for a job, but `first_job` for the first of those that are handed to it at once.
delays hand_to_stage(std::uint64_t jobs, std::uint64_t first_job) {
  script s{2};
  const thread_id front = s.start("front", 1);
  const thread_id stage = s.start("stage");
  const auto hand_on = [&] {
    const auto request = s.begin(front, "JOB");
    s.mark(trace::event_kind::request_suspend, front, request);
    return request;
  };
  const auto work_on = [&](std::uint64_t request, const std::string& function, std::uint64_t length) {
    const std::uint64_t start = s.mark(trace::event_kind::request_resume, stage, request).now();
    s.after(length).call(stage, s.call_site(function, "run_stage"), start).end(stage, request);
  };
  s.ticks(5);
  work_on(hand_on(), "checksum", 100);
  std::vector<std::uint64_t> requests(jobs);
  for (std::uint64_t& each : requests) each = hand_on();
  for (const std::uint64_t each : requests)
    each == requests.front() ? work_on(each, "resize", first_job) : work_on(each, "checksum", 100);
  s.stop(stage, reason::channel_receive);
  return delays_of(s.report({.slow_ns = 50 * us}));
}

TEST(thread_delay, behind_a_slow_job_and_its_backlog_goes_to_that_job) {
  const delays found = hand_to_stage(10, 20'000);
  EXPECT_EQ(found, (delays{{"resize compute", 10 * 20'000},
                           {"resize compute backlog", 100 * (9 * 8 / 2)},
                           {"checksum compute", 10 * 100}}));
}

TEST(thread_delay, behind_usual_jobs_is_a_queue_at_the_stage) {
  const delays found = hand_to_stage(10, 100);
  EXPECT_EQ(found, (delays{{"checksum queue", 100 * (9 * 8 / 2)},
                           {"checksum compute", 10 * 100},
                           {"resize queue", 9 * 100},
                           {"resize compute", 100}}));
}

TEST(thread_delay, of_a_fan_out_follows_the_child_that_ended_last_back_to_its_start) {
  script s;
  const thread_id parent = s.start("parent");
  const auto request = s.begin(parent, "SEARCH");
  const thread_id early = s.fork(parent, request);
  const thread_id late = s.fork(parent, request);
  nap_in(s, parent, "prepare", 0);
  s.stop(parent, reason::join, s.site({"search"}), early);
  s.run(early).stop(early, reason::sleep, s.site({"fetch_advert"}));
  s.run(late).stop(late, reason::sleep, s.site({"read_cold_shard"}));
  s.at(9000).poll(early).run(early).wake(parent, early).stop(early, reason::exit);
  s.run(parent).after(100).stop(parent, reason::join, s.site({"search"}), late);
  s.at(10'000)
      .poll(late)
      .run(late)
      .wake(parent, late)
      .stop(late, reason::exit)
      .run(parent)
      .after(30)
      .end(parent, request);

  EXPECT_EQ(s.violations(), "");
  EXPECT_EQ(delays_of(s.report()), (delays{{"read_cold_shard sleep", 10'000}, {"[parent] compute", 30}}));
}

TEST(thread_delay, spares_a_child_that_no_one_waited_for) {
  script s;
  const thread_id parent = s.start("parent");
  const auto request = s.begin(parent, "GET");
  const thread_id child = s.fork(parent, request);
  s.stop(parent, reason::sleep, s.site({"fetch"})).run(child).stop(child, reason::sleep, s.site({"audit"}));
  s.at(3000).poll(parent).run(parent).end(parent, request).at(50'000).stop(parent, reason::exit).poll(child);

  EXPECT_EQ(delays_of(s.report()), (delays{{"fetch sleep", 3000}}));
}

TEST(thread_delay, follows_a_request_that_moved_into_a_new_thread) {
  script s;
  const thread_id front = s.start("front");
  const auto request = s.begin(front, "GET");
  nap_in(s, front, "route", 1000);
  const thread_id taker = s.fork(front, request);
  s.stop(front, reason::sleep, s.site({"unrelated"})).run(taker);
  nap_in(s, taker, "answer", 4000);
  s.end(taker, request);

  EXPECT_EQ(delays_of(s.report()), (delays{{"route sleep", 1000}, {"answer sleep", 4000}}));
}

TEST(thread_delay, is_the_same_when_the_wait_spans_many_windows) {
  script s{2};
  const thread_id client = s.start("client");
  const auto request = s.begin(client, "GET");
  s.stop(client, reason::channel_receive);
  const thread_id producer = s.start("producer");
  const auto produce = s.site({"produce"});
  for (int round = 0; round < 500; ++round)
    s.stop(producer, reason::sleep, produce).after(10).poll(producer).run(producer);
  s.wake(client, producer).stop(producer, reason::exit).run(client).end(client, request);

  EXPECT_EQ(delays_of(s.report({.slow_ns = 1 * ms, .window_events = 7})), (delays{{"produce sleep", 5000}}));
}

}  // namespace
}  // namespace ldb::test
