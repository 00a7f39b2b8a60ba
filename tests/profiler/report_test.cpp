// Percentiles, thresholds, losses, and what must hold for any trace at all.
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <random>
#include <sstream>
#include <utility>

#include "tests/profiler/script.hpp"

namespace ldb::test {
namespace {

void add_requests(script& s, thread_id client, const std::string& name, std::uint64_t count, std::uint64_t length) {
  for (; count > 0; --count) {
    const auto request = s.begin(client, name);
    s.after(length).end(client, request);
  }
}

TEST(percentiles, are_by_nearest_rank_for_each_name) {
  script s;
  const thread_id client = s.start("client");
  for (std::uint64_t length = 2000; length > 0; --length) add_requests(s, client, "GET", 1, length);
  add_requests(s, client, "PING", 1, 7);

  const analysis::report report = s.report();
  ASSERT_EQ(report.requests.size(), 2U);
  const analysis::request_summary& get = report.requests[0];
  EXPECT_EQ(get.name, "GET");
  EXPECT_EQ(get.count, 2000U);
  EXPECT_EQ(get.latency.p50_ns, 1000 * us);
  EXPECT_EQ(get.latency.p99_ns, 1980 * us);
  EXPECT_EQ(get.latency.p999_ns, 1998 * us);
  EXPECT_EQ(get.latency.max_ns, 2000 * us);
  EXPECT_EQ(get.slow_count, 1000U);
  EXPECT_EQ(report.requests[1].latency.p50_ns, 7 * us);
}

TEST(threshold, adapts_whether_few_or_most_requests_are_hit) {
  for (const std::uint64_t hit : {10, 6000}) {
    script s;
    const thread_id client = s.start("client");
    add_requests(s, client, "GET", 9500 - hit, 40);
    add_requests(s, client, "GET", 500, 300);
    add_requests(s, client, "GET", hit, 20'000);
    EXPECT_EQ(s.report({}).requests.at(0).slow_count, hit);
  }
}

TEST(threshold, adapts_to_each_name) {
  script s;
  const thread_id client = s.start("client");
  add_requests(s, client, "REPORT", 100, 50'000);
  add_requests(s, client, "GET", 1000, 10);
  add_requests(s, client, "GET", 3, 600);

  const analysis::report report = s.report({});
  EXPECT_EQ(report.requests.at(0).name, "GET");
  EXPECT_EQ(report.requests.at(0).slow_count, 3U);
  EXPECT_EQ(report.requests.at(1).slow_count, 0U);
}

TEST(threshold, comes_from_the_option_and_else_from_the_trace) {
  script s{1, 5 * ms};
  const thread_id client = s.start("client");
  add_requests(s, client, "GET", 2, 3000);
  add_requests(s, client, "GET", 1, 5001);
  EXPECT_EQ(s.report({}).requests.at(0).slow_count, 1U);
  EXPECT_EQ(s.report({.slow_ns = 1 * ms}).requests.at(0).slow_count, 3U);
  EXPECT_TRUE(s.report({.slow_ns = 6 * ms}).causes.empty());
}

TEST(loss, of_an_unlock_invents_no_hold) {
  script s{2};
  const thread_id innocent = s.start("innocent");
  s.acquire(innocent, "db", s.site({"quick_update"}));
  s.at(10).begin_loss().at(1000).end_loss(5);  // it unlocks, and another thread locks

  const thread_id client = s.at(2000).start("client", 1);
  const auto request = s.begin(client, "GET");
  s.wait_for(client, "db", s.site({"handler"}));
  s.at(9000).release(99, "db").wake(client, 99).run(client, 1).end(client, request);

  const analysis::report report = s.report();
  EXPECT_EQ(report.lost_events, 5U);
  EXPECT_EQ(delays_of(report), (delays{{"unexplained", 7000}}));
  EXPECT_EQ(report.causes.at(0).parts.at(0).what, analysis::activity::lost_events);
  EXPECT_EQ(s.violations(), "");
}

TEST(loss, leaves_the_time_before_it_explained_even_if_it_never_ends) {
  script s{2};
  const thread_id holder = s.start("holder");
  s.acquire(holder, "db", s.site({"snapshot"}));
  const thread_id client = s.start("client", 1);
  const auto request = s.begin(client, "GET");
  s.wait_for(client, "db", s.site({"handler"}));
  s.at(4000).begin_loss().at(10'000).run(client, 1).end(client, request);

  const analysis::report report = s.report();
  EXPECT_TRUE(report.has_loss);
  EXPECT_EQ(delays_of(report), (delays{{"snapshot lock", 4000}, {"unexplained", 6000}}));
}

TEST(loss, of_switches_invents_no_hog_and_later_stalls_are_found) {
  script s;
  const thread_id hog = s.spawn("cruncher");
  const thread_id client = s.start("client");
  s.stop(client, reason::io_read);
  const thread_id innocent = s.start("innocent");
  s.begin_loss().at(5000).end_loss(40);
  s.at(9000).stop(innocent, reason::exit).poll(client).run(client).end(client, s.begin(client, "GET", 8000));

  s.stop(client, reason::io_read).run(hog).at(12'000).stop(hog, reason::exit).poll(client).run(client);
  s.end(client, s.begin(client, "GET", 2000));

  EXPECT_EQ(delays_of(s.report()), (delays{{"unexplained", 8000}, {"[cruncher] hog", 2000}}));
}

TEST(loss, of_an_end_leaves_the_request_out) {
  script s;
  const thread_id client = s.start("client");
  s.begin(client, "GET");
  s.begin_loss().at(50'000).end_loss(2).end(client, 77);
  add_requests(s, client, "GET", 1, 10);

  const analysis::report report = s.report();
  EXPECT_EQ(report.requests.at(0).count, 1U);
  EXPECT_EQ(report.incomplete_requests, 2U);
  EXPECT_TRUE(report.causes.empty());
}

TEST(report, of_a_trace_that_was_cut_short_covers_its_whole_blocks) {
  script s;
  const thread_id client = s.start("client");
  add_requests(s, client, "GET", 3, 2000);
  s.writer().flush();
  add_requests(s, client, "GET", 5, 2000);
  std::istringstream input{s.bytes().substr(0, s.bytes().size() - 40)};

  const analysis::report report = analysis::build_report(input, s, {.slow_ns = 1 * ms});
  EXPECT_TRUE(report.truncated);
  EXPECT_EQ(delays_of(report), (delays{{"[client] compute", 6000}}));
}

TEST(report, without_requests_ranks_the_blocking_points) {
  script s;
  const thread_id thread = s.start("worker");
  s.stop(thread, reason::sleep, s.site({"nap"})).at(100).poll(thread).run(thread);
  s.stop(thread, reason::io_read, s.site({"fetch"})).at(900).poll(thread).run(thread).stop(thread, reason::exit);

  const analysis::report report = s.report();
  ASSERT_EQ(report.blocking_points.size(), 2U);
  EXPECT_EQ(report.blocking_points[0].site.function()->function, "fetch");
  EXPECT_EQ(report.blocking_points[0].wait_ns, 800 * us);
}

TEST(report, is_the_same_in_small_windows) {
  script s{2};
  const auto snapshot = s.site({"snapshot"});
  const auto handler = s.site({"handler"});
  const thread_id holder = s.start("holder");
  const thread_id client = s.start("client", 1);
  for (int round = 0; round < 200; ++round) {
    s.acquire(holder, "db", snapshot).stop(client, reason::yield);
    const thread_id waiter = s.start("waiter", 1);
    const auto request = s.begin(waiter, "SET");
    s.wait_for(waiter, "db", handler).run(client, 1);
    add_requests(s, client, "PING", 300, 10);
    s.release(holder, "db").wake(waiter, holder).stop(holder, reason::yield);
    s.run(waiter).after(5).end(waiter, request).stop(waiter, reason::exit).run(holder);
  }

  for (const std::size_t window_events : {std::size_t{1}, std::size_t{1000}, std::size_t{1} << 20}) {
    const analysis::report report = s.report({1 * ms, window_events});
    EXPECT_EQ(delays_of(report), (delays{{"snapshot lock", 200 * 3000}, {"[waiter] compute", 200 * 5}}));
    EXPECT_EQ(report.causes.at(0).stalls.count, 200U);
    EXPECT_EQ(report.causes.at(0).stalls.total_ns, 200 * 3 * ms);
  }
}

TEST(report, names_only_so_much_of_a_chain_and_of_a_module) {
  script s;
  const trace::module_id module = s.writer().define_module({std::string(100'000, 'm'), ""});
  s.chain({{{"", "", 0}}});  // address 0, without a name
  const trace::chain_id site = s.writer().define_chain(trace::chain(4096, {module, 0}));
  for (const auto kind : {trace::path_kind::call, trace::path_kind::blocking_point})
    s.writer().add(trace::decision{.on = {kind, site}});
  const analysis::report report = s.report();
  ASSERT_EQ(report.decisions.size(), 2U);
  EXPECT_EQ(report.decisions[0].location, std::string(255, 'm') + "+0x0");
  EXPECT_EQ(report.decisions[1].path.size(), 128U);
}

// Few ids, so that the events keep meeting, and contradicting, one another.
void add_nonsense(script& s, std::uint64_t seed) {
  std::mt19937_64 random{seed};
  const std::vector<trace::chain_id> sites{trace::no_chain, s.site({"one"}), s.site({"two"})};
  const std::vector<reason> reasons{reason::exit, reason::yield,          reason::sleep,   reason::lock,
                                    reason::lock, reason::none,           reason::io_read, reason::semaphore,
                                    reason::join, reason::channel_receive};
  const std::uint64_t kinds = seed % 3 == 0 ? 9 : seed % 3 == 1 ? 12 : 20;
  for (int count = 0; count < 2000; ++count) {
    trace::event next;
    next.kind =
        random() % 3 == 0 ? trace::event_kind::context_switch : static_cast<trace::event_kind>(1 + random() % kinds);
    next.detail = next.kind == trace::event_kind::context_switch
                      ? static_cast<std::uint8_t>(reasons[random() % reasons.size()])
                      : static_cast<std::uint8_t>(random() % 3);
    next.worker = static_cast<std::uint16_t>(random() % 3 - 1);
    next.site = sites[random() % sites.size()];
    next.thread = random() % 6;
    next.other = next.kind == trace::event_kind::request_begin ? random() % (5 * ms) : random() % 6;
    next.object = next.kind == trace::event_kind::wake ? random() % ms : random() % 3;
    s.after(random() % 4 == 0 ? random() % 600 : 0).add(next);
  }
}

TEST(report, charges_every_nanosecond_once_whatever_the_events) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed, std::uint8_t window_events) {
    script s{2};
    add_nonsense(s, seed);
    const analysis::report report =
        s.report({.slow_ns = 100 * us, .window_events = window_events, .slowest_timelines = 3, .with_pictures = true});
    for (const analysis::timeline& line : report.timelines) {
      std::uint64_t time = line.arrival;
      for (const analysis::timeline_span& span : line.spans) RC_ASSERT(std::exchange(time, span.end) == span.start);
      RC_ASSERT(time == line.end);
      std::uint64_t divided_ns = 0;
      for (const analysis::cause& cause : line.causes) divided_ns += cause.delay_ns;
      RC_ASSERT(divided_ns == line.latency_ns);
    }
    std::uint64_t charged_ns = 0;
    for (const analysis::cause& cause : report.causes) charged_ns += cause.delay_ns;
    RC_ASSERT(report.delay_ns > 0U);
    RC_ASSERT(charged_ns == report.delay_ns);
    RC_ASSERT(!s.violations().empty());
  }));
}

}  // namespace
}  // namespace ldb::test
