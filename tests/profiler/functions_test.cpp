#include <gtest/gtest.h>

#include "profiler/export/detail_text.hpp"
#include "tests/profiler/script.hpp"

namespace ldb::test {
namespace {

using analysis::time_split;
using trace::event_kind;

// The scanner sleeps, with a tick of 10 µs, and one thread is running.
class functions : public testing::Test {
 protected:
  analysis::call_figures only_function() {
    const analysis::function_report report = s.functions();
    EXPECT_EQ(report.functions.size(), 1U);
    return report.functions.empty() ? analysis::call_figures{} : report.functions[0].calls;
  }

  script s{2};
  const thread_id thread = s.ticks(10).start("thread");
  const trace::chain_id parse = s.call_site("parse");
};

TEST_F(functions, a_birth_is_its_generation_if_a_worker_made_that_and_else_the_middle_of_the_tick) {
  s.at(200).call(thread, parse, 100, true).at(400).call(thread, parse, 300, false);
  const analysis::call_figures calls = only_function();
  EXPECT_EQ(calls.latency.p50_ns, 95 * us);
  EXPECT_EQ(calls.latency.max_ns, 100 * us);
  EXPECT_EQ(calls.time, (time_split{195 * us}));
}

TEST_F(functions, the_tick_is_the_one_that_was_measured) {
  s.at(400).call(thread, parse, 300, false).at(500).ticks(10, 16);
  EXPECT_EQ(only_function().latency.max_ns, 92 * us);
}

TEST_F(functions, a_call_that_parks_and_migrates_is_one_call) {
  s.at(104).stop(thread, reason::io_read).at(300).poll(thread).at(350).run(thread, 1);
  s.at(360).stop(thread, reason::yield).at(380).run(thread, 0);
  s.at(390).poll(thread).at(391).stop(thread, reason::lock).at(400).run(thread, 0);  // woken before it left
  s.at(410).call(thread, parse, 100, false);
  const analysis::call_figures calls = only_function();
  EXPECT_EQ(calls.latency.count, 1U);
  EXPECT_EQ(calls.time, (time_split{(2 + 10 + 11 + 10) * us, 196 * us, (50 + 20 + 9) * us}));
}

TEST_F(functions, a_late_timer_is_waiting_to_run) {
  s.at(110).stop(thread, reason::sleep).at(1000).poll(thread, 0, 700).run(thread).call(thread, parse, 100);
  EXPECT_EQ(only_function().time, (time_split{10 * us, 190 * us, 700 * us}));
}

TEST_F(functions, the_kernel_preempts_or_blocks) {
  s.at(200).kernel(event_kind::worker_off, 1).at(250).kernel(event_kind::worker_off, 1, 1);
  s.at(300).kernel(event_kind::worker_on, 1).at(400).kernel(event_kind::worker_off, 0);
  s.at(450).kernel(event_kind::worker_on).at(500).call(thread, parse, 100);
  EXPECT_EQ(only_function().time, (time_split{250 * us, 50 * us, 100 * us}));
  EXPECT_EQ(s.facts().covered.deschedules, 2U);
  EXPECT_EQ(s.facts().covered.migrations, 1U);
}

TEST_F(functions, a_delay_that_is_told_later_is_spread_over_its_window) {
  s.at(500).call(thread, parse, 100).at(800).add({.kind = event_kind::worker_delay, .other = 200 * us});
  EXPECT_EQ(only_function().time, (time_split{300 * us, 0, 100 * us}));
}

TEST_F(functions, a_short_call_in_a_gap_is_never_as_long_as_the_gap) {
  s.at(3000).stop(thread, reason::yield).at(3001).run(thread).at(3002).call(thread, parse, 100);
  s.at(5000).gap(100).at(5004).call(thread, parse, 3002);
  const analysis::function_report report = s.functions();
  EXPECT_TRUE(report.functions.empty());
  EXPECT_EQ(report.uncertain_calls, 2U);
}

TEST_F(functions, a_long_call_from_a_gap_gets_its_latest_birth) {
  s.at(5000).gap(100).at(5300).call(thread, parse, 100);
  const analysis::call_figures calls = only_function();
  EXPECT_EQ(calls.latency.max_ns, 300 * us);
  EXPECT_EQ(calls.understated, 1U);
}

TEST_F(functions, a_return_in_a_gap_bounds_the_birth_of_its_caller) {
  s.at(1000).call(thread, s.call_site("inner"), 100).at(4000).call(thread, parse, 100).at(5000).gap(100);
  EXPECT_EQ(only_function().latency.max_ns, 3000 * us);
}

TEST_F(functions, no_call_begins_while_its_worker_is_off_the_cpu) {
  s.at(200).kernel(event_kind::worker_off, 1).at(5000).gap(100);
  s.at(5100).kernel(event_kind::worker_on).at(5110).call(thread, parse, 100);
  EXPECT_EQ(only_function().time, (time_split{10 * us, 0, 4900 * us}));
}

TEST_F(functions, a_spinning_scanner_may_stall_before_it_publishes_a_generation) {
  s.ticks(10, 0, trace::scanner_spins).at(5000).gap(100).at(5001).gap(110).at(5031).call(thread, parse, 100, false);
  EXPECT_EQ(only_function().latency.max_ns, 30 * us);
}

TEST_F(functions, a_gap_may_be_among_lost_events) {
  s.at(2000).begin_loss(trace::no_worker).at(5000).end_loss(1, trace::no_worker).at(5030).call(thread, parse, 100);
  EXPECT_EQ(only_function().latency.max_ns, 30 * us);
}

TEST_F(functions, the_split_is_unknown_across_a_loss) {
  s.at(200).stop(thread, reason::sleep).at(300).begin_loss(1).at(400).end_loss(5, 1);
  s.at(500).poll(thread).at(600).run(thread).at(650).call(thread, parse, 100);
  EXPECT_EQ(only_function().time, (time_split{150 * us, 0, 0, 400 * us}));
}

TEST_F(functions, the_split_is_unknown_in_the_blocking_pool) {
  const thread_id pool = s.spawn("", trace::no_worker, trace::spawned_kernel_thread);
  s.at(500).call(pool, parse, 100);
  EXPECT_EQ(only_function().time, (time_split{.unknown_ns = 400 * us}));
}

TEST_F(functions, every_call_counts_without_a_tick) {
  s.at(50).ticks(0).at(101).call(thread, parse, 100).call(thread, parse, 101).at(102).call(thread, parse, 101);
  EXPECT_EQ(only_function().latency.count, 3U);
}

TEST_F(functions, an_open_call_is_shown_only_if_it_never_returned) {
  const trace::chain_id serve = s.call_site("serve");
  s.at(300).open_call(thread, s.call_site("parse"), 100).open_call(thread, serve, 100);
  s.at(400).call(thread, parse, 100).at(401).open_call(thread, parse, 100).at(900).open_call(thread, serve, 100);
  s.at(5000).open_call(thread, serve, 100).at(5001).gap(1000);  // told long after it was seen
  const analysis::function_report report = s.functions();
  ASSERT_EQ(report.unreturned.size(), 1U);
  EXPECT_EQ(report.unreturned[0].function.function, "serve");
  EXPECT_EQ(report.unreturned[0].count, 1U);
  EXPECT_EQ(report.unreturned[0].at_least_ns, 890 * us);
}

TEST_F(functions, are_told_apart_by_their_definitions_and_ranked_by_their_tails) {
  const trace::chain_id namesake = s.chain({{{"parse", "/src/other/server.cpp", 7}}, {}});
  const trace::chain_id other_exit = s.chain({{{"helper", "/src/helper.hpp", 3, true}, {"parse", "/src/server.cpp", 5}},
                                              {{"store::load", "/src/server.cpp", 40}}});
  s.at(200).call(thread, parse, 100).at(400).call(thread, other_exit, 200).at(1000).call(thread, namesake, 400);
  s.at(1100).call(thread, s.call_site("std::sort"), 1050).call(thread, s.call_site("ldb::detail::closure::run"), 0);

  const analysis::function_report report = s.functions();
  ASSERT_EQ(report.functions.size(), 3U);
  EXPECT_EQ(report.functions[0].calls.latency.max_ns, 600 * us);
  EXPECT_EQ(report.functions[1].function.location, "server.cpp:1");
  ASSERT_EQ(report.functions[1].sites.size(), 2U);
  EXPECT_EQ(report.functions[1].sites[0].caller, (analysis::user_frame{"store::load", "server.cpp:40"}));
  EXPECT_EQ(report.functions[2].function.function, "std::sort");

  EXPECT_EQ(s.functions({.name = "sort()"}).functions.size(), 1U);
  EXPECT_EQ(s.functions({.name = "ort"}).functions.size(), 0U);
  const analysis::function_report callees = s.functions({.caller = "load"});
  ASSERT_EQ(callees.functions.size(), 1U);
  EXPECT_EQ(callees.functions[0].calls.time, (time_split{200 * us}));
}

TEST_F(functions, the_text_gives_the_resolution_of_each_mode_and_keeps_names_as_text) {
  s.at(1000).gap(800).at(2000).gap(1000, true).ticks(5, 12, trace::scanner_spins);
  s.at(3000).ticks(5, 6, trace::scanner_spins).call(thread, s.call_site("a\x1b[2J\n", "b\xff"), 2500);
  const std::string text = exporting::functions_text(s.facts(), s.functions());
  for (const char* part : {"calls resolved to between 12 µs and 24 µs", "spun for 56% (12 µs)", "gaps took 10%",
                           R"(a\x1b[2J\n() server.cpp:1)", R"(from b\xff())"})
    EXPECT_NE(text.find(part), std::string::npos) << part << '\n' << text;
}

}  // namespace
}  // namespace ldb::test
