// The flight recorder's memory and its timing, on made-up events and a made-up clock.
#include <gtest/gtest.h>

#include <sstream>

#include "profiler/analysis/check.hpp"
#include "profiler/recorder/flight/flight_output.hpp"
#include "tests/profiler/script.hpp"

namespace ldb::test {
namespace {

using trace::event_kind;

// The dump of a history that has room for `bytes` of the story.
std::string dump_of(script& story, std::size_t bytes, std::uint64_t first_arrival = UINT64_MAX) {
  detail::flight_history history{bytes};
  std::string_view rest = std::string_view{story.bytes()}.substr(trace::file_header_bytes);
  while (!rest.empty()) {
    const std::size_t size =
        trace::block_header_bytes + trace::decode_block_header(rest).value_or(trace::block_header{}).payload_bytes;
    history.write(rest.substr(0, size));
    rest.remove_prefix(size);
  }
  detail::flight_dump taken = history.begin_dump();
  history.finish_dump(taken, story.now() * us);
  taken.process.workers = 3;
  taken.first_arrival = first_arrival;
  std::string whole;
  for (const detail::shared_bytes& piece : detail::encode(std::move(taken)).pieces) whole += *piece;
  return whole;
}

// Ten blocks of events that matter to no one, on worker 2.
void pass_time(script& s, std::uint64_t microseconds) {
  for (int block = 0; block < 10; ++block) {
    s.stop(s.after(microseconds / 10).start("noise", 2), reason::exit);
    s.writer().flush();
  }
}

// Calls `expect` for each size of history, from the one that has only the last block to the one that has all.
template <typename Expect>
void for_each_cut(script& story, Expect expect) {
  bool has_cut = false;
  for (std::size_t bytes = 0; bytes < 8000; bytes += 100) {
    SCOPED_TRACE(bytes);
    std::istringstream input{dump_of(story, bytes)};
    EXPECT_EQ(analysis::check_trace(input).violations, 0U);
    const analysis::report report = analysis::build_report(input, story, {.slow_ns = 1 * ms});
    has_cut |= report.covered.starts_midway;
    expect(report);
  }
  EXPECT_TRUE(has_cut);
}

TEST(flight_history, names_the_holder_wherever_it_begins) {
  script s{3};
  const auto tidy = s.site({"tidy"});
  const thread_id janitor = s.start("janitor");
  s.acquire(janitor, "db", tidy).stop(janitor, reason::sleep, tidy);
  pass_time(s, 10'000);
  const thread_id client = s.start("client", 1);
  const auto request = s.begin(client, "GET");
  s.wait_for(client, "db", s.site({"handler"}));
  pass_time(s, 20'000);
  s.poll(janitor).run(janitor).stop(janitor, reason::sleep, tidy);
  pass_time(s, 10'000);
  s.poll(janitor).run(janitor).release(janitor, "db").wake(client, janitor).stop(janitor, reason::exit);
  s.run(client).end(client, request);

  for_each_cut(s, [](const analysis::report& report) {
    EXPECT_EQ(delays_of(report), (delays{{"tidy lock", 30'000}}));
    EXPECT_EQ(report.causes.at(0).thread, "janitor");
    EXPECT_EQ(report.requests.at(0).latency.max_ns, 30 * ms);
  });
}

TEST(flight_history, names_a_hog_whose_turn_began_before_it) {
  script s{3};
  const thread_id client = s.start("client");
  const auto request = s.begin(client, "GET");
  s.stop(client, reason::yield, s.site({"handler"}));
  const thread_id hog = s.start("hog");
  pass_time(s, 30'000);
  s.stop(hog, reason::exit).run(client).end(client, request);
  for_each_cut(s,
               [](const analysis::report& report) { EXPECT_EQ(delays_of(report), (delays{{"[hog] hog", 30'000}})); });
}

TEST(flight_history, keeps_the_latency_of_a_request_that_changed_hands_and_blames_no_one_for_what_it_forgot) {
  script s{3};
  const thread_id reader = s.start("reader");
  const auto request = s.begin(reader, "GET", 500);
  s.mark(event_kind::request_suspend, reader, request);
  pass_time(s, 5000);
  const thread_id server = s.start("server", 1);
  s.mark(event_kind::request_resume, server, request).stop(server, reason::sleep, s.site({"nap"}));
  pass_time(s, 20'000);
  s.poll(server, 1).run(server, 1).end(server, request);
  for_each_cut(s, [](const analysis::report& report) {
    EXPECT_EQ(report.requests.at(0).latency.max_ns, 25'500 * us);
    delays found = delays_of(report);
    EXPECT_EQ(found["nap sleep"], 20'000U);
    for (const auto& [cause, microseconds] : found) EXPECT_EQ(cause.find("reader"), std::string::npos);
  });
}

TEST(flight_history, carries_no_hold_over_a_loss) {
  script s{3};
  const thread_id first = s.start("first");
  s.acquire(first, "db", s.site({"innocent"})).begin_loss();
  pass_time(s, 1000);
  s.end_loss(4);
  const thread_id client = s.start("client", 1);
  const auto request = s.begin(client, "GET");
  s.wait_for(client, "db", s.site({"handler"}));
  pass_time(s, 20'000);
  s.poll(client, 1).run(client, 1).end(client, request);
  for_each_cut(s,
               [](const analysis::report& report) { EXPECT_EQ(delays_of(report), (delays{{"unexplained", 20'000}})); });
}

TEST(flight_history, counts_a_loss_that_it_has_forgotten_if_a_slow_request_lived_through_it) {
  script s{3};
  s.at(5000).begin_loss().end_loss(4);
  pass_time(s, 20'000);
  const auto lost_if_it_came_at = [&](std::uint64_t arrival) {
    std::istringstream input{dump_of(s, 0, arrival)};
    return analysis::build_report(input, s).lost_events;
  };
  EXPECT_EQ(lost_if_it_came_at(4 * ms), 4U);
  EXPECT_EQ(lost_if_it_came_at(6 * ms), 0U);
}

class flight_timing : public testing::Test {
 protected:
  // A pass every 10 ms, in each of which a request of this length ends.
  void pass(std::uint64_t length_ms, std::uint64_t latency_ms = 0) {
    for (const std::uint64_t end = now_ + length_ms * ms; now_ < end;) {
      const trace::event happened{.time = now_ += 10 * ms, .kind = event_kind::continued};
      output_.add(detail::event_batch{{&happened, 1}, latency_ms * ms});
      output_.end_pass(now_);
    }
  }

  std::uint64_t now_ = 0;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> dumps_;  // when, and for what latency, in milliseconds
  detail::flight_output output_{{1 << 20, 10 * ms, 1000 * ms}, {}, [this](const detail::flight_dump& taken) {
                                  dumps_.emplace_back(now_ / ms, taken.slowest_ns / ms);
                                }};
};

TEST_F(flight_timing, one_stall_gives_one_dump_once_its_victims_are_through) {
  pass(1000, 10);
  pass(50, 30);
  pass(5000);
  EXPECT_EQ(dumps_, (decltype(dumps_){{1150, 30}}));
}

TEST_F(flight_timing, the_worst_stall_within_the_interval_is_dumped_at_its_end) {
  for (const std::uint64_t latency_ms : {11, 20, 50, 12}) {
    pass(10, latency_ms);
    pass(190);
  }
  pass(5000);
  EXPECT_EQ(dumps_, (decltype(dumps_){{110, 11}, {1110, 50}}));
}

TEST_F(flight_timing, the_interval_doubles_while_it_stays_slow_and_recovers_afterwards) {
  pass(600'000, 20);
  EXPECT_EQ(dumps_.size(), 15U);
  EXPECT_EQ(dumps_.back().first - dumps_[dumps_.size() - 2].first, 64'000U);
  pass(200'000);
  dumps_.clear();
  pass(2500, 20);
  EXPECT_EQ(dumps_.size(), 2U);
}

}  // namespace
}  // namespace ldb::test
