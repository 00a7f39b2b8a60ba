// One request's timeline, and what the pictures are made of.
#include <gtest/gtest.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "profiler/export/report_json.hpp"
#include "profiler/export/report_text.hpp"
#include "profiler/export/timeline_text.hpp"
#include "tests/profiler/script.hpp"

namespace ldb::test {
namespace {

// The first request waits 6 ms in its socket and 18 ms for a lock. The second is quick.
void add_two_requests(script& s, const std::string& name = "snapshot") {
  const thread_id client = s.ticks(5).start("client");
  s.stop(client, reason::io_read, s.site({"serve"}), 7);
  const thread_id holder = s.start("snapshotter");
  s.acquire(holder, "db", s.site({name, "background"})).at(6000).call(holder, s.call_site("sort_keys", name), 0);
  s.stop(holder, reason::sleep, s.site({name, "background"})).poll(client).run(client);
  const auto request = s.begin(client, name, 6000);
  s.wait_for(client, "db", s.site({"handler", "serve"}));
  s.at(24'000).poll(holder).run(holder).release(holder, "db").call(holder, s.call_site(name, "background"), 0);
  s.wake(client, holder).stop(holder, reason::exit).run(client).end(client, request);
  const auto quick = s.begin(client, name);
  s.after(50).end(client, quick);
}

TEST(timeline, shows_the_slowest_request_with_its_culprits_calls) {
  script s;
  add_two_requests(s);
  EXPECT_EQ('\n' + exporting::timeline_text(s.report({.slowest_timelines = 1})), R"(
Request 1, "snapshot", arrived at 0.000000 s and took 24 ms. A typical one takes 50 µs.

       at      for                              the request, and what it waited for
        0     6 ms  |██████                  |  arrived, not yet begun
                    |                        |    snapshot(): keeping worker 0 without yielding
                    |                        |      in sort_keys() server.cpp:1 < snapshot() server.cpp:8 < background() server.cpp:10
     6 ms    18 ms  |      ██████████████████|  waiting for a lock at handler() server.cpp:7
                    |                        |    snapshot(): holding "db" while sleeping; handler() server.cpp:7 waited for it
                    |                        |      in snapshot() server.cpp:8 < background() server.cpp:10

The calls of thread 2, "snapshotter":
        0    24 ms  |▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒|  snapshot() server.cpp:1
        0     6 ms  |▒▒▒▒▒▒                  |    sort_keys() server.cpp:1

All of its time:
100%    24 ms  snapshot()  server.cpp:8, thread "snapshotter"
)");
}

TEST(timeline, can_be_had_for_any_request) {
  script s;
  add_two_requests(s);
  const auto json = nlohmann::json::parse(exporting::timeline_json(s.report({.timeline_of = 2})));
  EXPECT_EQ(json.at("latency_ns"), 50 * us);
  EXPECT_EQ(json.at("spans").at(0).at("state"), "running");
  EXPECT_EQ(json.at("spans").at(0).at("start_ns"), 24 * ms);
  EXPECT_TRUE(s.report({.timeline_of = 3}).timelines.empty());
}

TEST(timeline, of_countless_steps_is_bounded_and_keeps_its_sums) {
  script s;
  const thread_id client = s.start("client");
  const auto request = s.begin(client, "GET");
  const auto nap = s.site({"nap"});
  for (int round = 0; round < 20'000; ++round)
    s.after(1).stop(client, reason::sleep, nap).after(3).poll(client).run(client);
  s.end(client, request);

  const analysis::report report = s.report({.slowest_timelines = 1});
  const analysis::timeline& line = report.timelines.at(0);
  EXPECT_LE(line.spans.size(), 1000U);
  EXPECT_EQ(line.causes.at(0).delay_ns, 60 * ms);
  EXPECT_EQ(line.causes.at(1).delay_ns, 20 * ms);
  EXPECT_LE(std::ranges::count(exporting::timeline_text(report), '\n'), 90);
}

TEST(timeline, has_colour_only_on_request_and_never_from_a_name) {
  script s;
  add_two_requests(s, "\x1b[2J\n\xff");
  const analysis::report report = s.report({.slowest_timelines = 1});
  for (const std::string& text : {exporting::timeline_text(report), exporting::report_text(report)})
    EXPECT_EQ(text.find_first_of("\x1b\xff"), std::string::npos) << text;
  for (const std::string& text :
       {exporting::timeline_text(report, {true}), exporting::report_text(report, "t", {true})}) {
    EXPECT_NE(text.find("\x1b[1;31m"), std::string::npos);
    EXPECT_EQ(text.find("\x1b[2J"), std::string::npos);
  }
}

TEST(pictures, divide_the_same_delay_by_stack_and_over_the_graph) {
  script s;
  add_two_requests(s);
  const analysis::report report = s.report({.with_pictures = true});
  std::uint64_t stacks_ns = 0;
  for (const analysis::delay_stack& each : report.stacks) stacks_ns += each.delay_ns;
  EXPECT_EQ(stacks_ns, report.delay_ns);
  EXPECT_EQ(report.delay_ns, 24 * ms - 50 * us);

  const analysis::delay_graph& weighted = report.graph;
  const auto heaviest = [](const auto& weights) {
    return static_cast<std::size_t>(std::ranges::max_element(weights) - weights.begin());
  };
  EXPECT_EQ(weighted.graph.nodes.at(heaviest(weighted.suffered_ns)).why, reason::lock);
  EXPECT_EQ(weighted.graph.nodes.at(heaviest(weighted.waited_ns)).why, reason::sleep);
  EXPECT_EQ(weighted.graph.nodes.at(weighted.graph.edges.at(heaviest(weighted.ran_ns)).to).why, reason::sleep);
  EXPECT_EQ(report.charts.histogram.back().slow_count, 1U);
  EXPECT_EQ(report.charts.periods.front().max_ns, 24 * ms);
}

}  // namespace
}  // namespace ldb::test
