// Traces that start midway. Every figure is in microseconds, and exact.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "profiler/analysis/check.hpp"
#include "profiler/analysis/thread_list.hpp"
#include "profiler/export/report_text.hpp"
#include "profiler/export/thread_list_text.hpp"
#include "tests/profiler/script.hpp"

namespace ldb::test {
namespace {

using testing::HasSubstr;
using trace::event_kind;

void mark_skip(script& s, event_kind kind) { s.add({.kind = kind, .worker = trace::no_worker}); }

void introduce(script& s, thread_id thread, const std::string& name) {
  s.add({.kind = event_kind::earlier_thread, .worker = trace::no_worker, .name = s.name(name), .thread = thread});
}

void tell_state(script& s, thread_id thread, reason why, trace::chain_id where = 0, std::uint64_t object = 0) {
  s.add({.kind = event_kind::earlier_state,
         .detail = static_cast<std::uint8_t>(why),
         .site = where,
         .thread = thread,
         .other = 5 * ms,
         .object = object});
}

// Gives the client, which has waited for the lock since 1 ms.
std::pair<thread_id, std::uint64_t> wait_behind_sleeper(script& s, thread_id sleeper) {
  mark_skip(s, event_kind::skip_begin);
  introduce(s, sleeper, "janitor");
  tell_state(s, sleeper, reason::sleep, s.site({"tidy"}));
  mark_skip(s, event_kind::skip_end);
  const thread_id client = s.at(1000).start("client");
  const auto request = s.begin(client, "GET");
  s.wait_for(client, "db", s.site({"handler"}));
  return {client, request};
}

TEST(skip, a_release_names_the_holder_that_was_never_seen_to_take_the_lock) {
  script s;
  const thread_id sleeper = 900;
  const auto [client, request] = wait_behind_sleeper(s, sleeper);
  s.at(31'000).poll(sleeper).run(sleeper).release(sleeper, "db").wake(client, sleeper).stop(sleeper, reason::exit);
  s.run(client).end(client, request);

  const analysis::report report = s.report();
  EXPECT_EQ(s.violations(), "");
  EXPECT_EQ(delays_of(report), (delays{{"tidy lock", 30'000}}));
  EXPECT_EQ(report.causes.at(0).thread, "janitor");
  EXPECT_FALSE(report.has_loss);
}

TEST(skip, no_holder_is_invented_for_a_wait_that_times_out) {
  script s;
  const auto [client, request] = wait_behind_sleeper(s, 900);
  s.at(31'000).add(
      {.kind = event_kind::wake, .detail = static_cast<std::uint8_t>(trace::outcome::timed_out), .thread = client});
  s.run(client).end(client, request);
  EXPECT_EQ(delays_of(s.report()), (delays{{"unexplained", 30'000}}));
}

TEST(skip, the_checker_wants_it_in_good_form) {
  script unopened;
  mark_skip(unopened, event_kind::skip_end);
  EXPECT_THAT(unopened.violations(), HasSubstr("never began"));

  script outside;
  introduce(outside, 5, "late");
  EXPECT_THAT(outside.violations(), HasSubstr("outside a skip"));

  script inside;
  mark_skip(inside, event_kind::skip_begin);
  inside.start("hidden");
  EXPECT_THAT(inside.violations(), HasSubstr("left out"));
}

TEST(thread_list, finds_rings_and_no_others) {
  script s;
  mark_skip(s, event_kind::skip_begin);
  const auto waits = [&](thread_id thread, std::uint64_t lock, thread_id holder) {
    introduce(s, thread, "<t>\n" + std::to_string(thread));
    tell_state(s, thread, reason::lock, s.site({"transfer"}), lock);
    s.add({.kind = event_kind::earlier_hold, .thread = holder, .object = lock});
  };
  waits(1, 100, 2);  // behind the ring, and not in it
  waits(2, 200, 3);
  introduce(s, 3, "joiner");
  tell_state(s, 3, reason::join, s.site({"gather"}), 4);
  waits(4, 400, 2);
  waits(5, 500, 6);
  introduce(s, 6, "idle");
  tell_state(s, 6, reason::io_read, s.site({"serve"}), 5);  // a descriptor, though a thread has that number
  waits(7, 700, 99);
  mark_skip(s, event_kind::skip_end);

  std::istringstream input{s.bytes()};
  const analysis::thread_list list = analysis::list_threads(input, s);
  ASSERT_EQ(list.cycles.size(), 1U);
  std::vector<thread_id> ring;
  for (const analysis::cycle_link& link : list.cycles[0]) ring.push_back(link.thread.id);
  std::ranges::sort(ring);
  EXPECT_EQ(ring, (std::vector<thread_id>{2, 3, 4}));
  const std::string text = exporting::thread_list_text(list, 50);
  EXPECT_THAT(text, HasSubstr("thread 5 \"<t>\\n5\" waiting for a lock, held by thread 6 \"idle\", for 5 ms"));
}

// These files stand for the traces that users have kept: never write them again.
TEST(stored_samples, of_a_dump_and_of_an_adaptive_recording_open_whole) {
  const auto report_on = [](const char* path) {
    std::ifstream input{path, std::ios::binary};
    EXPECT_EQ(analysis::check_trace(input).violations, 0U);
    return analysis::build_report(input, *analysis::make_file_symbolizer());
  };
  const analysis::report dump = report_on(SAMPLES_FOLDER "/v1-flight.ldb");
  EXPECT_EQ(dump.process.mode, "flight");
  EXPECT_GT(dump.covered.start_time, 1000 * ms);
  EXPECT_EQ(dump.causes.at(0).thread, "janitor");
  EXPECT_EQ(dump.causes.at(0).parts.at(0).lock, "table");

  const analysis::report adaptive = report_on(SAMPLES_FOLDER "/v1-adaptive.ldb");
  EXPECT_EQ(adaptive.requests.at(0).count, 701U);
  const auto hashes = std::ranges::find(adaptive.zones.flat, "hash", &analysis::zone_figures::name);
  ASSERT_NE(hashes, adaptive.zones.flat.end());
  EXPECT_EQ(hashes->length.count, 140'200U);
  EXPECT_THAT(exporting::report_text(adaptive, "", {}), HasSubstr("turned on \"rows\""));

  const analysis::report sliced = report_on(SAMPLES_FOLDER "/v1-sliced.ldb");
  EXPECT_GT(sliced.covered.skipped_ns, 0U);
  EXPECT_EQ(sliced.requests.at(0).count, 11894U);
  EXPECT_EQ(sliced.causes.at(0).thread, "janitor");
}

}  // namespace
}  // namespace ldb::test
