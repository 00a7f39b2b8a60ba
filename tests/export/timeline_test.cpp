#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "profiler/export/perfetto/tracks.hpp"
#include "tests/export/imported.hpp"
#include "tests/export/stories.hpp"

namespace ldb::test {
namespace {

using exporting::perfetto::canvas;
using exporting::perfetto::most_own_threads;
using kind = trace::event_kind;

void tell_of_hand_over(script& story) {
  const thread_id first = story.at(1).spawn("first");
  story.at(2).run(first).at(10).stop(first, reason::channel_receive, story.site({"take", "serve"}));
  const thread_id second = story.start("second");
  story.at(15).wake(first, second).at(20).stop(second, reason::exit).at(22).run(first, 1);
  story.at(30).stop(first, reason::exit);
}

TEST(timeline, shows_turns_states_flows_and_counters) {
  script story{2};
  tell_of_hand_over(story);
  imported seen{story};
  EXPECT_EQ(seen.on("worker 0"), "first 2-10, second 10-20");
  EXPECT_EQ(seen.on("worker 1"), "first 22-30");
  EXPECT_EQ(seen.on("thread 1, first"),
            "runnable 1-2, running 2-10, waiting: channel receive 10-15, runnable 15-22, running 22-30");
  EXPECT_EQ(seen.flows(), "spawn 1 > first 2, spawn 10 > second 10, wake 15 > first 22");
  EXPECT_EQ(seen.named("first").arguments.at("end"), "channel receive");
  EXPECT_EQ(seen.named("first").arguments.at("at"), "take() server.cpp:4 < serve() server.cpp:5");
  EXPECT_EQ(seen.counters["runnable threads"], "1=1 2=0 15=1 22=0 ");
  EXPECT_EQ(seen.counters["live threads"], "1=1 10=2 20=1 30=0 ");
  EXPECT_TRUE(seen.notes.empty());
}

TEST(timeline, clips_to_a_window_and_drops_the_flows_that_leave_it) {
  script story{2};
  tell_of_hand_over(story);
  imported seen{story, {.shown = {5 * us, 18 * us}}};
  EXPECT_EQ(seen.on("worker 0"), "first 5-10, second 10-18");
  EXPECT_EQ(seen.on("worker 1"), "");
  EXPECT_EQ(seen.flows(), "spawn 10 > second 10");
  EXPECT_EQ(seen.named("wake").start, 15 * us);
  EXPECT_EQ(seen.counters["live threads"], "5=1 10=2 ");
}

TEST(timeline, follows_a_wake_that_comes_before_its_wait) {
  script story;
  const thread_id thread = story.start("");
  story.at(5).poll(thread).at(6).stop(thread, reason::io_read).at(9).run(thread).at(12);
  const imported seen{story};
  EXPECT_EQ(seen.on("thread 1, from main()"), "running 0-6, runnable 6-9, running 9-12");
  EXPECT_EQ(seen.flows(), "spawn 0 > from main() 0, wake 5 > from main() 9");
}

TEST(timeline, draws_no_turn_hold_or_flow_across_a_loss) {
  script story;
  const thread_id waiting = story.spawn("waiting");
  const thread_id running = story.start("running");
  story.acquire(running, "db", trace::no_chain).at(10).begin_loss().at(50).end_loss(7).at(60).run(waiting).at(70);
  imported seen{story};
  EXPECT_EQ(seen.on("worker 0"), "running 0-10, waiting 60-70");
  EXPECT_EQ(seen.on("lock holds"), "db 0-10");
  EXPECT_EQ(seen.on("stops and losses"), "events lost 10-50");
  EXPECT_EQ(seen.flows(), "spawn 0 > running 0");
  EXPECT_EQ(seen.counters["runnable threads"], "0=1 10=0 ");
  EXPECT_EQ(seen.notes.size(), 1U);
}

TEST(timeline, shows_what_the_kernel_did) {
  script story;
  story.ticks(10).start("busy");
  story.at(10).kernel(kind::worker_off, 1).at(20).kernel(kind::worker_on);
  story.at(30).kernel(kind::worker_off, 0).at(40).kernel(kind::worker_on);
  story.at(60).add({.kind = kind::worker_on, .object = 15 * us});
  story.at(80).add({.kind = kind::worker_delay, .other = 5 * us, .object = 60 * us});
  story.at(9000).gap(80).add({.kind = kind::continued, .worker = trace::no_worker});
  const imported seen{story};
  EXPECT_EQ(seen.on("worker 0: kernel"),
            "preempted 10-20, blocked in the kernel 30-40, asleep, with no work 45-60, waiting for a CPU 75-80");
  EXPECT_EQ(seen.on("stops and losses"), "stopped 80-9000, continued 9000-9000");
}

TEST(timeline, nests_calls_that_start_and_end_together) {
  script story;
  const thread_id thread = story.ticks(10).start("busy");
  story.at(200).call(thread, story.call_site("first", "outer"), 100);
  story.at(400).call(thread, story.call_site("second", "outer"), 200).call(thread, story.call_site("outer"), 100);
  EXPECT_EQ(imported{story}.on("thread 1, busy: calls"), "outer() 100-400, >first() 100-200, >second() 200-400");
  EXPECT_EQ(imported(story, {.shown = {250 * us, 300 * us}}).on("thread 1, busy: calls"),
            "outer() 250-300, >second() 250-300");
}

TEST(timeline, nests_zones_that_cross_are_lost_or_never_end) {
  script story;
  const thread_id thread = story.start("busy");
  story.zones(thread, {{1 * us, "+a"}, {2 * us, "+b"}, {3 * us, "-a"}, {4 * us, "-b"}, {4 * us, "-stray"}});
  story.zones(thread, {{5 * us, "+lost"}, {6 * us, "+c"}, {7 * us, "-c"}, {8 * us, "?"}, {9 * us, "+open"}}).at(12);
  EXPECT_EQ(imported{story}.on("thread 1, busy: zones"), "a 1-3, >b 2-3, b 3-4, lost 5-7, >c 6-7, open 9-12");
  EXPECT_EQ(imported(story, {.shown = {6 * us, 10 * us}}).on("thread 1, busy: zones"), "lost 6-7, >c 6-7, open 9-10");
}

TEST(timeline, starts_requests_at_their_arrival_and_reuses_lanes) {
  script story;
  const thread_id thread = story.start("client");
  const std::uint64_t first = story.at(10).begin(thread, "GET", 4);
  const std::uint64_t second = story.at(12).end(thread, first).begin(thread, "SET", 6);
  story.at(14).end(thread, second).at(20).begin(thread, "DEL");
  const imported seen{story.at(25)};
  EXPECT_EQ(seen.on("requests"), "GET 6-12, SET 6-14, DEL 20-25");
  EXPECT_EQ(seen.named("SET").arguments.at("request"), std::to_string(second));
  EXPECT_EQ(seen.named("DEL").arguments.at("end"), "not in the trace");
  EXPECT_EQ(std::ranges::count_if(seen.tracks, [](const auto& track) { return track.second == "requests"; }), 2);
}

TEST(timeline, bounds_its_tracks_and_says_what_did_not_fit) {
  constexpr std::size_t threads = 600;
  script story;
  for (std::size_t index = 0; index < threads; ++index) {
    const thread_id thread = story.after(1).start("client");
    story.begin(thread, "GET");
    story.zones(thread, {{story.now() * us, "+serve"}}).after(1).stop(thread, reason::sleep);
  }
  const imported seen{story};
  EXPECT_LT(seen.tracks.size(), canvas::most_request_lanes + canvas::most_lanes + 2 * most_own_threads + 20);
  EXPECT_EQ(std::ranges::count(seen.slices, "GET", &imported_slice::name), threads);
  ASSERT_EQ(seen.notes.size(), 2U);
  EXPECT_NE(seen.notes[0].find("only the end of 88 requests"), std::string::npos) << seen.notes[0];
  EXPECT_NE(seen.notes[1].find("lacks 440 zones"), std::string::npos) << seen.notes[1];
}

TEST(timeline, explains_one_request) {
  script story{2};
  const std::uint64_t id = tell_of_long_hold(story);
  const analysis::report report = story.report({.timeline_of = id});
  const analysis::timeline& request = report.timelines.at(0);
  const imported seen{story, {{request.arrival, request.end}, &request}};
  const std::string explained = seen.on("request 1");
  EXPECT_TRUE(
      explained.starts_with("SET 100-5010, >waiting for a lock at handler() server.cpp:7 100-5000, >>snapshot()"))
      << explained;
  EXPECT_EQ(seen.on("thread 1, snapshotter"), "running 100-5000, waiting: sleep 5000-5010");
  EXPECT_EQ(seen.on("thread 2, client"), "waiting: lock 100-5000, running 5000-5010");
  EXPECT_EQ(seen.on("lock holds"), "db 100-5000, db 5000-5010");
}

// The checks are those that every import makes.
TEST(timeline, is_well_formed_whatever_the_events) {
  for (unsigned seed = 0; seed < 60 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random{seed};
    const auto below = [&](std::uint64_t limit) { return random() % limit; };
    script story{2};
    const trace::chain_id site = story.call_site("work");
    for (int step = 0; step < 300; ++step) {
      const auto what = static_cast<kind>(below(3) == 0 ? 2 : 1 + below(21));
      story.after(below(3)).add({0, what, static_cast<std::uint8_t>(below(6)), static_cast<std::uint16_t>(below(3) - 1),
                                 site, story.name("name"), below(4), below(4),
                                 below(2) == 0 ? below(4) : below(story.now() * us + 1)});
      story.zones(1 + below(50), {{below(300) * us, std::string{"++-?"[below(4)], "ab"[below(2)]}}});
    }
    const std::uint64_t from = below(2) * below(100) * us;
    const imported seen{story, {.shown = {from, from + (1 + below(400)) * us}}};
  }
}

}  // namespace
}  // namespace ldb::test
