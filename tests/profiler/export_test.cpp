#include <gtest/gtest.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "profiler/export/graph_dot.hpp"
#include "profiler/export/report_json.hpp"
#include "profiler/export/report_text.hpp"
#include "profiler/export/text.hpp"
#include "tests/profiler/script.hpp"

namespace ldb::test {
namespace {

using namespace exporting;

// One request waits 30 ms for the holder's lock, and another 10 ms for its worker.
void add_stall(script& s, const std::string& function, const std::string& thread, const std::string& lock,
               const std::string& request_name) {
  const thread_id stranded = s.start("client");
  s.stop(stranded, reason::io_read);
  const thread_id holder = s.start(thread);
  s.acquire(holder, lock, s.site({function, "background"}));
  const thread_id client = s.start("client", 1);
  const auto request = s.begin(client, request_name);
  s.wait_for(client, lock, s.site({"handler"}));
  s.at(30'000).release(holder, lock).wake(client, holder).run(client, 1).end(client, request);
  s.stop(holder, reason::sleep, s.site({function})).poll(stranded).run(stranded);
  s.end(stranded, s.begin(stranded, request_name, 10'000));
}

TEST(report_text, tells_the_story_of_a_stall) {
  script s{2};
  add_stall(s, "snapshot", "snapshotter", "db", "SET");
  EXPECT_EQ(report_text(s.report()),
            "server   30 ms, 2 workers, 2 requests, no events lost\n"
            "SET   p50 10 ms   p99 30 ms   p99.9 30 ms   max 30 ms   (in the handler alone: p99.9 30 ms)\n"
            "\n"
            "2 requests took over 1 ms. Their delay:\n"
            "\n"
            "100%  snapshot()  server.cpp:8, thread \"snapshotter\": once, 30 ms\n"
            "        75%  holding \"db\", which handler() server.cpp:7 waited for\n"
            "        25%  keeping worker 0 without yielding\n"
            "      Called from background() server.cpp:10.\n"
            "      Hold the lock for less time: copy what is needed, unlock, then do the slow part.\n"
            "\n"
            "Slowest: ldbprof explain TRACE --request 1   (30 ms)\n");
}

TEST(report_text, fits_a_screen_however_many_names_and_causes_there_are) {
  script s;
  const thread_id client = s.start("client");
  for (int index = 0; index < 100; ++index) {
    const auto request = s.begin(client, "request" + std::to_string(index));
    s.stop(client, reason::sleep, s.site({"nap" + std::to_string(index)})).after(2000).poll(client).run(client);
    s.end(client, request);
  }
  const std::string text = report_text(s.report());
  EXPECT_LE(std::ranges::count(text, '\n'), 24) << text;
  EXPECT_NE(text.find(" 95%  95 smaller causes"), std::string::npos) << text;
}

TEST(report_text, doubts_a_hog_when_the_worker_also_stalls_outside_threads) {
  script s;
  const thread_id client = s.start("client");
  const auto request = s.begin(client, "GET");
  s.stop(client, reason::yield);
  const thread_id unlucky = s.start("unlucky");
  s.at(4000).stop(unlucky, reason::exit).at(7000).run(client).end(client, request);

  const std::string text = report_text(s.report());
  EXPECT_NE(text.find("In doubt"), std::string::npos) << text;
  EXPECT_EQ(text.find("ldb::blocking()"), std::string::npos) << text;
}

TEST(report_text, says_what_is_missing) {
  script s;
  const thread_id thread = s.start("worker");
  s.stop(thread, reason::sleep, s.site({"nap"})).at(100).poll(thread).run(thread).stop(thread, reason::exit);
  analysis::report report = s.begin_loss().end_loss(1200).report();
  report.truncated = true;
  const std::string text = report_text(report);
  for (const char* expected : {"1,200 events lost", "cut short", "LDB_BUFFER", "ldb::request", "nap() server.cpp:3"})
    EXPECT_NE(text.find(expected), std::string::npos) << expected << '\n' << text;
}

TEST(report_json, has_the_documented_keys) {
  script s{2};
  add_stall(s, "snapshot", "snapshotter", "db", "SET");
  const auto json = nlohmann::json::parse(report_json(s.report()));
  EXPECT_EQ(json.at("lost_events"), 0);
  EXPECT_EQ(json.at("truncated"), false);
  const auto& request = json.at("requests").at(0);
  EXPECT_EQ(request.at("name"), "SET");
  EXPECT_EQ(request.at("count"), 2);
  EXPECT_EQ(request.at("p50_ns"), 10 * ms);
  for (const char* key : {"p99_ns", "p999_ns", "max_ns"}) EXPECT_EQ(request.at(key), 30 * ms);

  EXPECT_EQ(json.at("causes"), nlohmann::json::parse(R"([{
    "share": 1.0, "kind": "lock", "function": "snapshot", "location": "server.cpp:8",
    "stack": ["snapshot", "background"], "stack_locations": ["server.cpp:8", "server.cpp:10"],
    "ways": [{"kind": "lock", "share": 0.75, "delay_ns": 30000000, "backlog_ns": 0},
             {"kind": "hog", "share": 0.25, "delay_ns": 10000000, "backlog_ns": 0}],
    "delay_ns": 40000000, "thread": "snapshotter", "spawn_site": "server.cpp:4", "spawn_function": "main",
    "request": null, "lock": "db", "waited_in": null, "callees": [], "overloaded": false, "doubtful": false,
    "held_back_for": null,
    "stalls": 1, "stalls_total_ns": 30000000,
    "waiter": {"function": "handler", "location": "server.cpp:7", "stack": ["handler"],
               "stack_locations": ["server.cpp:7"]}}])"));
}

TEST(names, stay_text_in_every_output) {
  const std::string hostile = "a\"b\n\x1b[2J\\N<script>&lt;\xff\xc2\x9b{}";
  script s{2};
  add_stall(s, hostile, hostile, hostile, hostile);
  const auto is_plain = [](const std::string& text) {
    return std::ranges::none_of(text, [](char byte) { return byte == '\x1b' || byte == '\xff' || byte == '\x9b'; });
  };

  const std::string text = report_text(s.report());
  EXPECT_TRUE(is_plain(text));
  EXPECT_NE(text.find(R"(holding "a\"b\n\x1b[2J\\N<script>&lt;\xff\u009b{}")"), std::string::npos) << text;

  const std::string json = report_json(s.report());
  EXPECT_TRUE(is_plain(json));
  EXPECT_EQ(nlohmann::json::parse(json)["causes"][0]["lock"], "a\"b\n\x1b[2J\\N<script>&lt;\xef\xbf\xbd\xc2\x9b{}");

  const std::string dot = graph_dot(s.graph());
  EXPECT_TRUE(is_plain(dot));
  EXPECT_NE(dot.find(R"(a\"b\\n\\x1b[2J\\\\N<script>&amp;lt;\\xff\\u009b{})"), std::string::npos) << dot;
}

TEST(names, keep_their_letters_and_lose_their_excess) {
  EXPECT_EQ(printable("größe 大きさ 🙂"), "größe 大きさ 🙂");
  EXPECT_EQ(printable("\xc0\xaf \xed\xa0\x80 \xe2\x82"), R"(\xc0\xaf \xed\xa0\x80 \xe2\x82)");
  EXPECT_EQ(printable(std::string{'\xe2', '\x80', '\xae', '\0'}), R"(\u202e\x00)");
  EXPECT_EQ(printable_name(std::string(5000, 'x')), std::string(72, 'x') + "...");
}

TEST(numbers, are_rounded_for_reading) {
  EXPECT_EQ(duration_text(999), "999 ns");
  EXPECT_EQ(duration_text(1250), "1.3 µs");
  EXPECT_EQ(duration_text(9'960), "10 µs");
  EXPECT_EQ(duration_text(999'700), "1 ms");
  EXPECT_EQ(duration_text(27'600'000), "28 ms");
  EXPECT_EQ(duration_text(7'200'000 * ms), "7,200 s");
  EXPECT_EQ(count_text(1'234'567, "event"), "1,234,567 events");
  EXPECT_EQ(percent_text(0.004), "<1%");
}

}  // namespace
}  // namespace ldb::test
