// Which code a turn's time goes to, what is typical of it, and what the kernel took. Every figure is in microseconds.
#include <gtest/gtest.h>

#include "profiler/export/cause_text.hpp"
#include "tests/profiler/script.hpp"

namespace ldb::test {
namespace {

class code_delay : public testing::Test {
 protected:
  code_delay() { s.ticks(5); }

  void call(const std::string& function, const std::string& caller, std::uint64_t length) {
    const std::uint64_t start = s.now();
    s.after(length).call(client, s.call_site(function, caller), start);
  }

  template <typename Body>
  void handle(Body body, const std::string& name = "GET") {
    const std::uint64_t start = s.now();
    const auto request = s.begin(client, name);
    body();
    s.call(client, s.call_site("handler", "serve"), start).end(client, request);
  }

  void preempt(std::uint64_t length) {
    s.kernel(trace::event_kind::worker_off, 1).after(length).kernel(trace::event_kind::worker_on);
  }

  script s;
  const thread_id client = s.start("client");
};

TEST_F(code_delay, goes_to_the_deepest_function_that_holds_the_time) {
  handle([&] {
    const std::uint64_t start = s.now();
    call("rehash", "insert", 9000);
    s.after(100).call(client, s.call_site("insert", "handler"), start);
  });
  const analysis::report report = s.report();
  EXPECT_EQ(delays_of(report), (delays{{"rehash compute", 9000}, {"insert compute", 100}}));
  std::vector<std::string> stack;
  for (const analysis::user_frame& frame : report.causes.at(0).site.frames) stack.push_back(frame.function);
  EXPECT_EQ(stack, (std::vector<std::string>{"rehash", "insert", "handler", "serve"}));
}

TEST_F(code_delay, of_a_loop_is_not_split_among_its_helpers) {
  handle([&] {
    const std::uint64_t start = s.now();
    for (int row = 0; row < 50; ++row) {
      call("format_row", "dump", 60);
      call("write_row", "dump", 40);
    }
    s.call(client, s.call_site("dump", "handler"), start);
  });
  const analysis::report report = s.report();
  EXPECT_EQ(delays_of(report), (delays{{"dump compute", 5000}}));
  EXPECT_EQ(report.causes.at(0).callees.at(0).function, "format_row");
  EXPECT_DOUBLE_EQ(report.causes.at(0).callees.at(0).share, 0.6);
}

TEST_F(code_delay, of_separate_stalls_under_one_caller_stays_separate) {
  for (int round = 0; round < 3; ++round) {
    handle([&] { call("compact", "handler", 6000); });
    for (int count = 0; count < 20; ++count) handle([&] { s.after(10); }, "PING");
    handle([&] { call("evict", "handler", 4000); });
  }
  EXPECT_EQ(delays_of(s.report()), (delays{{"compact compute", 18'000}, {"evict compute", 12'000}}));
}

TEST_F(code_delay, of_a_function_with_two_callers_is_one_cause_and_says_so) {
  for (const auto& [caller, length] : {std::pair{"insert", 6000}, std::pair{"erase", 4000}})
    handle([&] {
      const std::uint64_t start = s.now();
      call("rehash", caller, length);
      s.call(client, s.call_site(caller, "handler"), start);
    });
  const analysis::report report = s.report();
  EXPECT_EQ(delays_of(report), (delays{{"rehash compute", 10'000}}));
  const std::string text = exporting::callers_text(report.causes.at(0));
  EXPECT_TRUE(text.starts_with("It has several callers. For 60% of that time it was called from insert()")) << text;
}

TEST_F(code_delay, is_only_the_excess_over_a_typical_request) {
  for (int count = 0; count < 100; ++count)
    handle([&] {
      call("parse", "handler", 5000);
      if (count % 50 == 25) call("rehash", "handler", 4000);
    });
  for (const analysis::report_options& options : {analysis::report_options{}, {.slow_ns = 6 * ms}}) {
    const analysis::report report = s.report(options);
    EXPECT_EQ(delays_of(report), (delays{{"rehash compute", 2 * 4000}}));
    EXPECT_EQ(report.requests.at(0).typical_ns, 5 * ms);
    EXPECT_EQ(report.delay_ns, 8 * ms);
  }
  EXPECT_EQ(delays_of(s.report({.slow_ns = 1 * ms})), (delays{{"rehash compute", 2 * 4000}}));
}

TEST_F(code_delay, of_usual_work_that_took_longer_is_the_difference) {
  for (int count = 0; count < 100; ++count) handle([&] { call("parse", "handler", count == 50 ? 9000 : 2000); });
  EXPECT_EQ(delays_of(s.report({})), (delays{{"parse compute", 7000}}));
}

TEST_F(code_delay, is_all_of_it_if_every_request_is_over_the_threshold_and_none_stands_out) {
  for (int count = 0; count < 100; ++count) handle([&] { call("parse", "handler", 2000); });
  EXPECT_EQ(delays_of(s.report()), (delays{{"parse compute", 100 * 2000}}));
}

TEST_F(code_delay, is_less_by_the_typical_work_that_was_skipped) {
  for (int count = 0; count < 100; ++count)
    handle([&] {
      if (count != 50) return call("decode_cached", "handler", 500);
      s.stop(client, reason::io_read, s.site({"fetch"}), 9).after(8000).poll(client).run(client);
    });
  EXPECT_EQ(delays_of(s.report({})), (delays{{"fetch io", 7500}}));
}

TEST_F(code_delay, of_an_offloaded_call_goes_to_the_function_on_the_pool) {
  const thread_id pool_thread = s.spawn("", trace::no_worker, trace::spawned_kernel_thread);
  const auto request = s.begin(client, "PUT");
  s.stop(client, reason::blocking_call, s.site({"save"}))
      .at(6000)
      .call(pool_thread, s.call_site("sync_disk", "ldb::call"), 0);
  s.wake(client, pool_thread).run(client).end(client, request);

  const analysis::report report = s.report();
  EXPECT_EQ(delays_of(report), (delays{{"sync_disk blocking_call", 6000}}));
  EXPECT_EQ(report.causes.at(0).site.frames.back().function, "save");
}

TEST_F(code_delay, leaves_out_what_the_kernel_took_and_marks_a_sleep_in_it) {
  handle([&] {
    const std::uint64_t start = s.now();
    s.after(1000);
    preempt(4000);
    s.after(500).kernel(trace::event_kind::worker_off, 0).after(3000).kernel(trace::event_kind::worker_on);
    s.call(client, s.call_site("resolve", "handler"), start);
  });
  EXPECT_EQ(delays_of(s.report()), (delays{{"os", 4000}, {"resolve compute", 1500}, {"resolve blocking_call", 3000}}));
}

TEST_F(code_delay, takes_a_known_wait_for_a_cpu_from_the_end_of_its_window) {
  handle([&] { s.after(5000).add({.kind = trace::event_kind::worker_delay, .other = 3 * ms, .object = 0}); });
  EXPECT_EQ(delays_of(s.report()), (delays{{"os", 3000}, {"handler compute", 2000}}));
}

TEST_F(code_delay, of_a_stop_is_the_systems_and_not_that_of_the_running_function) {
  for (const bool was_continued : {true, false}) {
    script stopped;
    const thread_id thread = stopped.ticks(5).start("client");
    const auto request = stopped.begin(thread, "GET");
    stopped.at(50'300).gap(300);
    if (was_continued) stopped.after(200).add({.kind = trace::event_kind::continued, .worker = trace::no_worker});
    stopped.at(50'600).call(thread, stopped.call_site("render"), 0).end(thread, request);
    EXPECT_EQ(delays_of(stopped.report()),
              (was_continued ? delays{{"os", 50'000}, {"render compute", 600}} : delays{{"render compute", 50'600}}));
  }
}

TEST_F(code_delay, of_a_worker_that_woke_late_is_the_systems_only_if_it_was_asleep) {
  s.stop(client, reason::io_read, trace::no_chain, 7);
  s.at(9000).add({.kind = trace::event_kind::worker_on, .object = 6 * ms}).poll(client).run(client);
  s.end(client, s.begin(client, "GET", 8000));
  EXPECT_EQ(delays_of(s.report()), (delays{{"unexplained", 2000}, {"os", 5750}, {"queue", 250}}));
}

TEST_F(code_delay, of_a_holder_that_keeps_yielding_stays_with_it) {
  const auto request = s.begin(client, "GET");
  s.stop(client, reason::sleep);
  const thread_id holder = s.start("holder");
  const auto where = s.site({"export_all"});
  s.acquire(holder, "db", where)
      .stop(holder, reason::yield, where)
      .poll(client)
      .run(client)
      .wait_for(client, "db", s.site({"handler"}));
  for (int round = 0; round < 100; ++round) s.after(20).run(holder).after(30).stop(holder, reason::yield, where);
  s.run(holder).release(holder, "db").wake(client, holder).stop(holder, reason::exit).run(client).end(client, request);
  EXPECT_EQ(delays_of(s.report()), (delays{{"export_all lock", 5000}}));
}

TEST_F(code_delay, behind_many_short_turns_of_background_threads_names_them) {
  const auto request = s.begin(client, "GET");
  s.stop(client, reason::yield);
  const auto where = s.site({"crawl"});
  for (int count = 0; count < 50; ++count) {
    const thread_id crawler = s.start("crawler");
    s.after(100).stop(crawler, reason::yield, where);
  }
  s.run(client).end(client, request);
  EXPECT_EQ(delays_of(s.report()), (delays{{"crawl hog", 5000}}));
}

}  // namespace
}  // namespace ldb::test
