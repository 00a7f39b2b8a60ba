#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <sstream>

#include "tests/profiler/simulated_service.hpp"

namespace ldb::test {
namespace {

namespace diff = analysis::diff;
using lines = std::vector<std::string>;
using marking = simulated_service::marking;

class diffing : public testing::Test {
 protected:
  lines deviations(std::uint32_t baselines = 1) {
    return outline((result = compare(base, changed, baselines)).deviations);
  }
  bool observes(const std::string& line) const { return std::ranges::count(outline(result.observations), line) == 1; }
  bool warns(const std::string& text) const {
    return std::ranges::any_of(result.warnings,
                               [&](const std::string& each) { return each.find(text) != std::string::npos; });
  }

  simulated_service base;
  simulated_service changed;
  diff::comparison result;
};

// What holds whether the steps are zones or calls.
class diffing_steps : public diffing, public testing::WithParamInterface<marking> {
 protected:
  diffing_steps() { base.marked = changed.marked = GetParam(); }

  static std::string in(const std::string& request, const std::string& rest) {
    return request + (GetParam() == marking::calls ? ">serve>" : ">") + rest;
  }
};

INSTANTIATE_TEST_SUITE_P(marked, diffing_steps, testing::Values(marking::zones, marking::calls));

TEST_P(diffing_steps, a_slower_leaf_is_told_once) {
  changed.find("hash").own_us *= 1.3;
  for (const std::uint32_t baselines : {1, 3, 12}) {
    ASSERT_EQ(deviations(baselines), lines{"internal slower duration " + in("GET", "handle_get>lookup>hash")});
    EXPECT_NEAR(result.deviations[0].expected, 200'000, 8000);
    EXPECT_NEAR(result.deviations[0].seen, 260'000, 8000);
  }
}

TEST_P(diffing_steps, a_function_that_is_slower_for_all_its_callers_is_told_once) {
  changed.find("hash").own_us = changed.find("hash", 1).own_us = 300;
  ASSERT_EQ(deviations().size(), 1);
  EXPECT_EQ(result.deviations[0].path.back(), "hash");
  EXPECT_EQ(result.deviations[0].other_paths.size(), 1);
}

TEST_P(diffing_steps, the_own_time_of_a_caller_ends_there) {
  changed.find("lookup").own_us *= 1.5;
  EXPECT_EQ(deviations(), lines{"internal slower duration " + in("GET", "handle_get>lookup")});
}

TEST_P(diffing_steps, the_largest_comes_first_and_improvements_are_told) {
  changed.find("parse").own_us += 60;
  changed.find("store").own_us -= 150;
  changed.find("reply").own_us += 100;
  EXPECT_EQ(deviations(), (lines{"internal faster duration " + in("PUT", "handle_put>store"),
                                 "internal slower duration " + in("PUT", "handle_put>reply"),
                                 "internal slower duration " + in("GET", "handle_get>parse")}));
}

TEST_P(diffing_steps, more_calls_for_each_request_are_a_count) {
  changed.find("lookup").times = 3;
  ASSERT_EQ(deviations(), lines{"internal more count " + in("GET", "handle_get>lookup")});
  EXPECT_NEAR(result.deviations[0].expected, 1, 0.01);
  EXPECT_NEAR(result.deviations[0].seen, 3, 0.01);
}

TEST_P(diffing_steps, a_path_may_come_or_go) {
  changed.find("store").inside.push_back({"audit", 100, {{"format", 20}}});
  EXPECT_EQ(deviations(), lines{"internal new count " + in("PUT", "handle_put>store>audit")});
  std::swap(base, changed);
  EXPECT_EQ(deviations(), lines{"internal gone count " + in("PUT", "handle_put>store>audit")});
}

TEST_P(diffing_steps, the_same_work_under_other_names_is_no_change) {
  changed.find("lookup").name = "look_up";
  changed.find("store") = {"store", 500};
  changed.find("parse") = {"parse", 50, {{"split", 100}}};
  EXPECT_EQ(deviations(), lines{});
}

TEST_P(diffing_steps, a_recursion_is_one_path) {
  base.find("parse") = {"parse", 50, {{"parse", 50, {{"parse", 50}}}}};
  changed.find("parse") = {"parse", 80, {{"parse", 80, {{"parse", 80}}}}};
  EXPECT_EQ(deviations(), lines{"internal slower duration " + in("GET", "handle_get>parse")});
}

TEST_P(diffing_steps, more_load_blames_no_function) {
  changed.period_us /= 3;
  changed.requests *= 2;
  ASSERT_EQ(deviations(), lines{"external more load"});
  EXPECT_NEAR(result.deviations[0].seen, 750, 10);
}

TEST_P(diffing_steps, a_longer_run_is_no_change) {
  changed.requests *= 4;
  EXPECT_EQ(deviations(), lines{});
}

TEST_P(diffing_steps, a_slower_peer_is_external) {
  base.find("reply").waits_in = changed.find("reply").waits_in = reason::io_read;
  base.find("reply").wait_us = 500;
  changed.find("reply").wait_us = 1500;
  ASSERT_EQ(deviations(), lines{"external slower wait " + in("PUT", "handle_put>reply")});
  EXPECT_NEAR(result.deviations[0].seen, 1'500'000, 60'000);
}

TEST_P(diffing_steps, time_without_a_cpu_is_only_observed) {
  changed.find("parse").preempted_us = 1000;
  EXPECT_EQ(deviations(), lines{});
  EXPECT_TRUE(observes("external slower descheduled"));
}

TEST_P(diffing_steps, a_run_without_requests_has_no_delay_for_each) {
  base.find("parse").preempted_us = 1000;
  changed.requests = 0;
  deviations();
  EXPECT_FALSE(observes("external faster descheduled"));
}

TEST_P(diffing_steps, a_slower_machine_is_only_observed_and_hides_nothing_large) {
  changed.machine = 1.35;
  EXPECT_EQ(deviations(), lines{});
  EXPECT_TRUE(observes("external slower speed"));
  changed.find("reply").own_us *= 2;
  EXPECT_EQ(deviations(), lines{"internal slower duration " + in("PUT", "handle_put>reply")});
}

TEST_P(diffing_steps, a_trace_may_begin_midway) {
  changed.begins_midway = true;
  EXPECT_EQ(deviations(), lines{});
  EXPECT_LT(result.latest.duration_ns, 1e9);
  changed.find("parse").own_us *= 1.4;
  EXPECT_EQ(deviations(), lines{"internal slower duration " + in("GET", "handle_get>parse")});
}

TEST_P(diffing_steps, what_was_lost_is_left_out) {
  changed.lost_from = 50;
  changed.lost_to = 130;
  EXPECT_EQ(deviations(), lines{});
  EXPECT_TRUE(warns("new lost events"));
}

TEST_P(diffing_steps, a_program_needs_no_requests) {
  base.has_requests = changed.has_requests = false;
  EXPECT_EQ(deviations(), lines{});
  changed.find("store").own_us *= 1.4;
  EXPECT_EQ(deviations(), lines{std::string{"internal slower duration "} +
                                (GetParam() == marking::calls ? "serve>" : "") + "handle_put>store"});
}

TEST_P(diffing_steps, unchanged_runs_seldom_alarm_and_a_slowdown_is_found) {
  std::mt19937 random{1};
  const auto speed = [&] { return 0.93 + 0.14 * static_cast<double>(random() % 100) / 100; };
  const lines names{"parse", "lookup", "hash", "store", "reply"};
  int alarms = 0;
  int found = 0;
  for (std::uint32_t trial = 0; trial < 40; ++trial) {
    base.jitter = 0.3;
    changed = base;
    base.machine = speed();
    changed.machine = speed();
    alarms += compare(base, changed, 1, trial).deviations.empty() ? 0 : 1;
    const std::string& name = names[trial % names.size()];
    changed.find(name).own_us *= 1.3;
    result = compare(base, changed, 1, trial);
    found += !result.deviations.empty() && result.deviations[0].path.back() == name ? 1 : 0;
  }
  EXPECT_LE(alarms, 2);
  EXPECT_GE(found, 36);
}

TEST_F(diffing, the_only_path_is_found) {
  base.kinds = {{"GET", 0, {{"work", 1000}}}};
  changed.kinds = {{"GET", 0, {{"work", 1300}}}};
  EXPECT_EQ(deviations(), lines{"internal slower duration GET>serve>work"});
}

TEST_F(diffing, another_tick_is_no_change) {
  changed.tick_us = 250;
  EXPECT_EQ(deviations(), lines{});
  std::swap(base, changed);
  EXPECT_EQ(deviations(), lines{});
}

TEST_F(diffing, a_call_near_the_resolution_is_slower_and_not_more_frequent) {
  base.tick_us = changed.tick_us = 250;
  base.period_us = changed.period_us = 4013;
  changed.find("hash").own_us = 420;
  EXPECT_EQ(deviations(), lines{"internal slower duration GET>serve>handle_get>lookup>hash"});
}

TEST_F(diffing, a_short_stretch_of_fine_ticks_names_a_short_function) {
  base.crowded_out_at = 30;
  changed.crowded_out_at = 60;
  EXPECT_EQ(deviations(), lines{});
  changed.find("parse").own_us *= 1.5;
  EXPECT_EQ(deviations(), lines{"internal slower duration GET>serve>handle_get>parse"});
}

TEST_F(diffing, without_zones_or_calls_the_request_is_named) {
  base.marked = changed.marked = marking::nothing;
  changed.find("store").own_us *= 2;
  EXPECT_EQ(deviations(), lines{"internal slower duration PUT"});
}

TEST_F(diffing, a_slower_kind_of_request_is_found_if_it_is_also_rarer) {
  base.marked = changed.marked = marking::nothing;
  changed.find("store").own_us *= 2;
  changed.kinds.push_back(base.kinds[0]);
  EXPECT_EQ(deviations(), lines{"internal slower duration PUT"});
}

TEST_F(diffing, the_same_work_in_other_pieces_is_no_change) {
  base.find("parse").times = 4;
  changed.find("parse").own_us *= 4;
  EXPECT_EQ(deviations(), lines{});
}

TEST_F(diffing, without_requests_either_the_function_between_two_blocking_points_is) {
  base.marked = marking::nothing;
  base.has_requests = false;
  base.kinds = {{"",
                 0,
                 {{"copy",
                   0,
                   {{"read_block", 300, {}, 1, reason::sleep, 100},
                    {"pack", 500},
                    {"write_block", 0, {}, 1, reason::sleep, 100}}}}}};
  changed = base;
  changed.find("pack").own_us *= 1.5;
  EXPECT_EQ(deviations(), lines{"internal slower duration serve>copy"});
}

TEST_F(diffing, a_new_sleep_and_more_round_trips_are_internal) {
  base.marked = changed.marked = marking::nothing;
  changed.find("parse").inside = {{"back_off", 0, {}, 1, reason::sleep, 1000}};
  EXPECT_EQ(deviations(), lines{"internal new count GET>serve>handle_get>parse>back_off"});
  base.find("parse").inside = {{"query", 0, {}, 1, reason::io_read, 700}};
  changed.find("parse").inside = {{"query", 0, {}, 3, reason::io_read, 700}};
  EXPECT_EQ(deviations(), lines{"internal more count GET>serve>handle_get>parse>query"});
}

TEST_F(diffing, a_lower_rate_that_follows_from_slower_work_is_not_the_load) {
  base.period_us = changed.period_us = 0;
  changed.find("store").own_us *= 4;
  EXPECT_EQ(deviations(), lines{"internal slower duration PUT>serve>handle_put>store"});
  EXPECT_TRUE(observes("external fewer load"));
}

TEST_F(diffing, another_mix_of_requests_is_load) {
  changed.kinds.insert(changed.kinds.end(), 4, base.kinds[1]);
  EXPECT_EQ(std::ranges::count(deviations(), "external more load PUT"), 1);
  EXPECT_EQ(std::ranges::count(result.deviations, true, &diff::deviation::is_internal), 0);
}

TEST_F(diffing, too_little_data_is_said_to_be) {
  base.requests = changed.requests = 0;
  EXPECT_EQ(deviations(), lines{});
  EXPECT_TRUE(result.is_inconclusive);
  base.requests = changed.requests = 2;
  changed.find("parse").own_us *= 1.3;
  EXPECT_EQ(deviations(), lines{});
  EXPECT_TRUE(result.is_inconclusive);
}

TEST_F(diffing, functions_are_left_out_if_a_run_lacks_their_names) {
  changed.find("store").own_us *= 2;
  diff::run_summary unnamed = base.summarize(1);
  unnamed.unnamed_code = "0123";
  for (diff::path_figures& path : unnamed.paths)
    if (path.last.kind == diff::step_kind::call) path.last.name = "server+0x" + path.last.name;
  result = diff::compare_runs({{"base", unnamed}, {"new", changed.summarize(2)}});
  EXPECT_EQ(outline(result.deviations), lines{"internal slower duration PUT"});
  EXPECT_TRUE(warns("--save"));
}

TEST_F(diffing, a_request_keeps_the_time_of_threads_that_inherit_it_or_take_it_up) {
  script story;
  const thread_id first = story.start("first");
  const std::uint64_t request = story.begin(first, "GET");
  const thread_id child = story.after(10).fork(first, request);
  story.mark(trace::event_kind::request_suspend, first, request).after(500).stop(first, reason::exit);
  story.run(child).after(200).stop(child, reason::exit);
  const thread_id second = story.start("second");
  story.mark(trace::event_kind::request_resume, second, request).after(3000).end(second, request);

  std::istringstream input{story.bytes()};
  diff::amount sum;
  for (const diff::path_figures& path : diff::summarize_run(input, story).paths)
    for (const diff::cell& each : path.last.name == "GET" ? path.windows : std::vector<diff::cell>{}) sum += each.all;
  EXPECT_EQ(sum, (diff::amount{1, 3'210'000}));
}

TEST_F(diffing, paths_are_bounded_in_number_and_depth) {
  script story;
  const thread_id thread = story.start("main");
  for (std::uint64_t number = 0; number < diff::max_paths + 100; ++number)
    story.zones(thread, {{2 * number, "+n" + std::to_string(number)}, {2 * number + 1, "-n" + std::to_string(number)}});
  for (std::uint64_t depth = 0; depth < 5000; ++depth)
    story.zones(thread, {{100'000 + depth, "+n" + std::to_string(depth)}});
  std::istringstream input{story.at(1000).bytes()};
  const diff::run_summary run = diff::summarize_run(input, story);
  EXPECT_LE(run.paths.size(), diff::max_paths);
  EXPECT_TRUE(run.has_too_many_paths);
}

}  // namespace
}  // namespace ldb::test
