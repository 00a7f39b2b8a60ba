#include <gtest/gtest.h>

#include "profiler/export/stacks/stack_profile.hpp"
#include "tests/export/stories.hpp"

namespace ldb::test {
namespace {

std::uint64_t total_ns(const exporting::stack_profile& profile) {
  std::uint64_t sum = 0;
  for (const exporting::stack_profile::sample& sample : profile.samples) sum += sample.time_ns;
  return sum;
}

TEST(stacks, sum_to_the_delay_and_name_the_culprit) {
  script story{2};
  tell_of_long_hold(story);
  const analysis::report report = story.report({.slow_ns = 1 * ms, .with_pictures = true});
  const exporting::stack_profile profile = exporting::delay_profile(report);
  EXPECT_EQ(total_ns(profile), report.delay_ns);
  const exporting::stack_profile::sample& largest = profile.samples.at(0);
  EXPECT_EQ(largest.frames.at(0), (exporting::stack_profile::frame{"snapshot", "server.cpp", 8}));
  EXPECT_EQ(largest.request, "SET");
  EXPECT_EQ(largest.way, "lock");
}

TEST(stacks, of_one_request_sum_to_its_latency) {
  script story{2};
  const std::uint64_t id = tell_of_long_hold(story);
  const analysis::report report = story.report({.timeline_of = id});
  const exporting::stack_profile profile = exporting::request_profile(report, report.timelines.at(0));
  EXPECT_EQ(total_ns(profile), 4910 * us);
  EXPECT_NE(exporting::folded_stacks(profile).find("background;snapshot 4900000\n"), std::string::npos);
}

TEST(stacks, count_the_time_before_the_recording_as_unexplained) {
  script story;
  const thread_id thread = story.start("client");
  const std::uint64_t id = story.at(10).begin(thread, "GET", 2000);
  const analysis::report report = story.at(20).end(thread, id).report({.timeline_of = id});
  const exporting::stack_profile profile = exporting::request_profile(report, report.timelines.at(0));
  EXPECT_EQ(total_ns(profile), 2010 * us);
  EXPECT_NE(exporting::folded_stacks(profile).find("[unexplained] "), std::string::npos);
}

TEST(stacks, show_the_waits_of_a_trace_without_requests) {
  script story;
  const thread_id thread = story.start("ticker");
  story.at(10).stop(thread, reason::sleep, story.site({"nap", "tick"}));
  story.at(70).poll(thread).run(thread).at(80).stop(thread, reason::exit);
  const analysis::report report = story.report();
  EXPECT_EQ(exporting::folded_stacks(exporting::activity_profile(report, report.functions)),
            "[waits];tick;nap;[sleep] 60000\n");
}

TEST(stacks, keep_any_name_as_one_folded_frame) {
  script story{2};
  const std::uint64_t id = tell_of_long_hold(story, "db", "a;b\n\"<script>\x1b[2J\xff 12");
  const analysis::report report = story.report({.timeline_of = id});
  const std::string text = exporting::folded_stacks(exporting::request_profile(report, report.timelines.at(0)));
  EXPECT_NE(text.find(R"(background;a\x3bb\n"<script>\x1b[2J\xff\x2012 4900000)"), std::string::npos) << text;
}

}  // namespace
}  // namespace ldb::test
