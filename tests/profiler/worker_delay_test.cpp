// Time in run queues and socket buffers, and a request's own time. Every figure is in microseconds, and exact.
#include <gtest/gtest.h>

#include "profiler/export/report_text.hpp"
#include "tests/profiler/script.hpp"

namespace ldb::test {
namespace {

using trace::event_kind;

constexpr std::uint64_t client_socket = 7;
constexpr std::uint64_t backend_socket = 9;

thread_id idle_connection(script& s, std::uint16_t worker = 0) {
  const thread_id client = s.start("client", worker);
  s.stop(client, reason::io_read, trace::no_chain, client_socket);
  return client;
}

void serve(script& s, thread_id client, std::uint64_t arrival, std::uint64_t work, std::uint16_t worker = 0) {
  const auto request = s.run(client, worker).begin(client, "GET", s.now() - arrival);
  s.after(work).end(client, request).stop(client, reason::io_read, trace::no_chain, client_socket);
}

TEST(worker_delay, in_a_socket_goes_to_a_hog_named_by_its_thread) {
  script s;
  const thread_id client = idle_connection(s);
  const thread_id hog = s.start("cruncher");
  s.at(20'000).stop(hog, reason::sleep).poll(client);
  serve(s, client, 5000, 10);

  const analysis::report report = s.report();
  EXPECT_EQ(delays_of(report), (delays{{"[cruncher] hog", 15'000}, {"[client] compute", 10}}));
  EXPECT_EQ(report.causes.at(0).site.function(), nullptr);
  EXPECT_EQ(report.causes.at(0).spawn_site->function()->function, "main");
  EXPECT_EQ(report.requests.at(0).latency.max_ns, 15'010 * us);
  EXPECT_EQ(report.requests.at(0).handler.max_ns, 10 * us);
}

TEST(worker_delay, and_lock_delay_of_one_function_are_one_cause) {
  script s{2};
  const thread_id stranded = idle_connection(s);
  const thread_id snapshotter = s.start("snapshotter");
  s.at(1000).acquire(snapshotter, "db", s.site({"snapshot", "background"}));
  const thread_id client = s.at(3000).start("client", 1);
  const auto request = s.begin(client, "SET");
  s.wait_for(client, "db", s.site({"handler"}));
  s.at(21'000).release(snapshotter, "db").wake(client, snapshotter).run(client, 1).end(client, request);
  s.stop(snapshotter, reason::sleep).poll(stranded);
  serve(s, stranded, 600, 0);

  const analysis::report report = s.report();
  EXPECT_EQ(delays_of(report),
            (delays{{"snapshot hog", 20'000}, {"snapshot lock", 18'000}, {"[snapshotter] hog", 400}}));
  EXPECT_EQ(report.causes.at(0).ways.size(), 2U);
  EXPECT_EQ(report.causes.at(0).kind(), analysis::way_kind::hog);
}

TEST(worker_delay, is_not_blamed_on_a_lock_that_the_hog_held_briefly) {
  script s;
  const thread_id client = idle_connection(s);
  const thread_id hog = s.start("cruncher");
  s.at(5000).acquire(hog, "log", s.site({"log_line"})).after(2).release(hog, "log");
  s.at(6000).acquire(hog, "db", s.site({"rebuild"}));
  s.at(7000).acquire(hog, "log", s.site({"log_line", "rebuild"})).after(30).release(hog, "log");
  s.at(10'000).release(hog, "db").stop(hog, reason::exit).poll(client);
  serve(s, client, 0, 0);

  EXPECT_EQ(delays_of(s.report()), (delays{{"[cruncher] hog", 5998}, {"log_line hog", 2}, {"rebuild hog", 4000}}));
}

TEST(worker_delay, of_a_stolen_thread_goes_to_the_hog_that_it_was_left_with) {
  script s{2};
  const thread_id client = s.start("client");
  const auto request = s.begin(client, "GET");
  s.stop(client, reason::yield);
  const thread_id hog = s.start("cruncher");
  s.at(3000).run(client, 1).end(client, request).at(50'000).stop(hog, reason::exit);

  EXPECT_EQ(delays_of(s.report()), (delays{{"[cruncher] hog", 3000}}));
}

TEST(worker_delay, of_a_pinned_thread_spares_the_worker_that_woke_it) {
  script s{2};
  const thread_id client = s.spawn("client", 1, trace::spawned_pinned);
  const auto request = s.run(client, 1).begin(client, "GET");
  s.stop(client, reason::channel_receive);
  const thread_id waker = s.start("waker");
  s.wake(client, waker).at(3000).run(client, 1).end(client, request).at(50'000).stop(waker, reason::exit);

  EXPECT_EQ(delays_of(s.report()), (delays{{"unexplained", 2750}, {"queue", 250}}));
}

TEST(worker_delay, of_a_backlog_goes_to_the_stall_that_built_it) {
  script s;
  std::vector<thread_id> clients(50);
  for (thread_id& client : clients) client = idle_connection(s);
  const thread_id hog = s.start("cruncher");
  s.at(10'000).stop(hog, reason::sleep);
  for (const thread_id client : clients) s.poll(client);
  for (const thread_id client : clients) serve(s, client, 4000, 20);

  EXPECT_EQ(delays_of(s.report()), (delays{{"[cruncher] hog", 50 * 6000},
                                           {"[cruncher] hog backlog", 20 * (50 * 49 / 2)},
                                           {"[client] compute", 50 * 20}}));
}

TEST(worker_delay, of_a_saturated_server_is_queueing_even_after_a_stall) {
  script s;
  std::vector<thread_id> clients(100);
  for (thread_id& client : clients) client = idle_connection(s);
  const thread_id hog = s.start("cruncher");
  s.at(3000).stop(hog, reason::exit);
  // Each client asks again as soon as it has its answer.
  std::vector<std::uint64_t> arrivals(clients.size());
  for (int round = 0; round < 30; ++round) {
    for (const thread_id client : clients) s.poll(client);
    for (std::size_t index = 0; index < clients.size(); ++index) {
      serve(s, clients[index], arrivals[index], 20);
      arrivals[index] = s.now();
    }
  }

  EXPECT_EQ(delays_of(s.report()),
            (delays{{"[cruncher] hog", 100 * 3000}, {"queue", 20 * (100 * 99 / 2) + 29 * 100 * 99 * 20}}));
}

TEST(worker_delay, of_a_saturated_server_without_a_tail_is_overload) {
  script s;
  std::vector<thread_id> clients(100);
  for (thread_id& client : clients) client = idle_connection(s);
  s.at(10'000);
  for (int round = 0; round < 30; ++round) {
    for (const thread_id client : clients) s.poll(client);
    for (const thread_id client : clients) serve(s, client, s.now() - 5000, 50);
  }
  const analysis::report report = s.report({});
  EXPECT_TRUE(report.causes.at(0).is_overload());
  EXPECT_EQ(report.requests.at(0).slow_ns, 1100 * us);
  const std::string notes = exporting::notes_text(s.report({.slow_ns = 10 * ms, .slowest_timelines = 1}));
  EXPECT_NE(notes.find("The server is overloaded: a typical GET spends"), std::string::npos) << notes;
}

TEST(worker_delay, is_no_backlog_of_a_lock_that_only_background_threads_want) {
  script s;
  std::vector<thread_id> clients(4);
  for (thread_id& client : clients) client = idle_connection(s);
  const auto auditing = s.site({"audit"});
  const thread_id holder = s.start("auditor");
  s.acquire(holder, "audit", auditing).stop(holder, reason::sleep, auditing);
  const thread_id waiter = s.start("auditor");
  s.wait_for(waiter, "audit", auditing);
  s.at(9000).poll(holder).run(holder).release(holder, "audit").wake(waiter, holder).stop(holder, reason::exit);
  s.run(waiter).acquire(waiter, "audit", auditing).release(waiter, "audit").stop(waiter, reason::exit);
  for (const thread_id client : clients) s.poll(client);
  for (const thread_id client : clients) serve(s, client, 9000, 2000);
  s.after(20'000).start("later");
  EXPECT_EQ(delays_of(s.report()), (delays{{"queue", 12'000}, {"[client] compute", 8000}}));
}

TEST(worker_delay, after_a_requests_own_yield_goes_to_the_thread_that_ran) {
  script s;
  const thread_id collector = s.spawn("collector");
  const thread_id client = s.start("client");
  const auto request = s.begin(client, "GET");
  for (int round = 0; round < 10; ++round)
    s.after(20).stop(client, reason::yield).run(collector).after(150).stop(collector, reason::yield).run(client);
  s.end(client, request);
  EXPECT_EQ(delays_of(s.report()), (delays{{"[collector] hog", 1500}, {"[client] compute", 200}}));
}

TEST(worker_delay, behind_requests_that_are_all_long_has_no_hog) {
  script s;
  std::vector<thread_id> clients(10);
  for (thread_id& client : clients) client = idle_connection(s);
  for (const thread_id client : clients) s.poll(client);
  for (const thread_id client : clients) serve(s, client, 0, 2000);

  EXPECT_EQ(delays_of(s.report()), (delays{{"queue", 2000 * 45}, {"[client] compute", 20'000}}));
}

TEST(worker_delay, behind_one_unusually_long_request_names_it) {
  script s;
  const thread_id heavy = idle_connection(s);
  const thread_id light = idle_connection(s);
  const auto request = s.poll(heavy).run(heavy).begin(heavy, "KEYS");
  s.at(9000).end(heavy, request).stop(heavy, reason::exit).poll(light);
  serve(s, light, 1000, 0);

  const analysis::report report = s.report();
  EXPECT_EQ(delays_of(report), (delays{{"[client] compute", 9000}, {"[client] hog", 8000}}));
  ASSERT_EQ(report.causes.size(), 1U);
  EXPECT_EQ(report.causes[0].request, "KEYS");
}

TEST(worker_delay, of_pipelined_requests_follows_their_thread_back_to_their_arrival) {
  script s{2};
  const thread_id client = idle_connection(s);
  const thread_id hog = s.start("cruncher");
  const thread_id holder = s.start("holder", 1);
  s.acquire(holder, "db", s.site({"snapshot"}));
  s.at(5000).stop(hog, reason::exit).poll(client).run(client);
  const auto first = s.begin(client, "SET", 4000);
  s.wait_for(client, "db", s.site({"handler"}));
  s.at(15'000).release(holder, "db").wake(client, holder).run(client).end(client, first);
  const auto second = s.begin(client, "GET", 14'000);
  s.stop(client, reason::io_read, s.site({"ask_backend"}), backend_socket);
  s.at(18'000).poll(client).run(client).after(10).end(client, second);
  s.end(client, s.begin(client, "GET", 17'010));

  EXPECT_EQ(delays_of(s.report()), (delays{{"[cruncher] hog", 3 * 4000},
                                           {"snapshot lock", 3 * 10'000},
                                           {"ask_backend io", 2 * 3000},
                                           {"[client] compute", 2 * 10}}));
}

TEST(worker_delay, before_a_connection_has_a_thread_follows_the_acceptor) {
  script s;
  const thread_id acceptor = s.start("acceptor");
  s.stop(acceptor, reason::io_accept, trace::no_chain, 3);
  const thread_id hog = s.start("cruncher");
  s.at(8000).stop(hog, reason::exit).poll(acceptor).run(acceptor);
  constexpr thread_id client = 99;
  s.add({.kind = event_kind::spawn, .thread = client, .other = acceptor}).stop(acceptor, reason::io_accept);
  serve(s, client, 2000, 0);

  EXPECT_EQ(delays_of(s.report()), (delays{{"[cruncher] hog", 6000}}));
}

TEST(worker_delay, that_the_scheduler_imposed_is_named_with_its_resource) {
  script s;
  const thread_id acceptor = s.start("acceptor");
  s.stop(acceptor, reason::held_back, trace::no_chain, static_cast<std::uint64_t>(trace::resource::descriptors));
  s.at(3000).poll(acceptor).run(acceptor);
  const thread_id client = s.fork(acceptor, 0);
  s.stop(acceptor, reason::io_accept).add({.kind = event_kind::held_back, .detail = 1, .thread = client});
  s.at(10'000).add({.kind = event_kind::held_back, .thread = client});
  serve(s, client, 0, 0);

  const analysis::report report = s.report();
  EXPECT_EQ(s.violations(), "");
  EXPECT_EQ(delays_of(report), (delays{{"queue", 10'000}}));
  const std::string text = exporting::report_text(report, "run.ldb", {});
  for (const char* line :
       {"100%  held back by the scheduler\n", "70%  memory was near", "30%  descriptors were near", "LDB_MEMORY_LIMIT"})
    EXPECT_NE(text.find(line), std::string::npos) << text;
}

TEST(worker_delay, of_a_late_timer_goes_to_the_hog) {
  script s;
  const thread_id client = s.start("client");
  const auto request = s.begin(client, "GET");
  s.stop(client, reason::sleep, s.site({"back_off"}));
  const thread_id hog = s.start("cruncher");
  s.at(9000).stop(hog, reason::exit).poll(client, 0, 7000).run(client).end(client, request);

  EXPECT_EQ(delays_of(s.report()), (delays{{"back_off sleep", 2000}, {"[cruncher] hog", 7000}}));
}

TEST(worker_delay, of_io_that_no_one_polled_goes_to_the_hog_beyond_the_usual_wait) {
  script s;
  const auto ask = s.site({"ask_backend"});
  const thread_id client = s.start("client");
  s.stop(client, reason::io_read, ask, backend_socket).at(3000).poll(client).run(client);

  const auto request = s.begin(client, "GET");
  s.stop(client, reason::io_read, ask, backend_socket);
  const thread_id hog = s.start("cruncher");
  s.at(23'000).stop(hog, reason::exit).poll(client).run(client).end(client, request);

  EXPECT_EQ(delays_of(s.report()), (delays{{"ask_backend io", 3000}, {"[cruncher] hog", 17'000}}));
}

TEST(worker_delay, spares_a_hog_that_ended_before_the_io_was_ready) {
  script s;
  const thread_id client = s.start("client");
  const auto request = s.begin(client, "GET");
  s.stop(client, reason::io_read, s.site({"ask_backend"}), backend_socket);
  const thread_id hog = s.start("cruncher");
  s.at(20'000).stop(hog, reason::exit).at(50'000).poll(client).run(client).end(client, request);

  EXPECT_EQ(delays_of(s.report()), (delays{{"ask_backend io", 50'000}}));
}

TEST(own_delay, is_named_by_the_blocking_site) {
  script s;
  const thread_id client = s.start("client");
  const auto request = s.begin(client, "GET");
  s.after(1500).stop(client, reason::sleep, s.site({"nap"})).after(2000).poll(client).run(client);
  s.stop(client, reason::io_write, s.site({"reply"}), client_socket).after(3000).poll(client).run(client);
  s.stop(client, reason::blocking_call, s.site({"sync_file"})).after(4000).poll(client, trace::no_worker).run(client);
  s.stop(client, reason::channel_receive, s.site({"await_answer"})).after(5000).poll(client).run(client);
  s.end(client, request);

  EXPECT_EQ(delays_of(s.report()), (delays{{"[client] compute", 1500},
                                           {"nap sleep", 2000},
                                           {"reply io", 3000},
                                           {"sync_file blocking_call", 4000},
                                           {"await_answer queue", 5000}}));
}

TEST(own_delay, after_an_early_wake_is_time_in_the_run_queue) {
  script s;
  const thread_id client = s.start("client");
  const auto request = s.begin(client, "GET");
  s.poll(client).stop(client, reason::condition, s.site({"await_answer"}));
  const thread_id hog = s.start("cruncher");
  s.at(4000).stop(hog, reason::exit).run(client).end(client, request);

  EXPECT_EQ(s.violations(), "");
  EXPECT_EQ(delays_of(s.report()), (delays{{"[cruncher] hog", 4000}}));
}

TEST(own_delay, follows_a_request_that_is_handed_on) {
  script s;
  const thread_id front = s.start("front");
  const auto request = s.begin(front, "GET");
  s.after(10).mark(event_kind::request_suspend, front, request).stop(front, reason::sleep, s.site({"unrelated"}));
  const thread_id back = s.at(3010).start("back");
  s.mark(event_kind::request_resume, back, request).after(20).end(back, request);

  EXPECT_EQ(delays_of(s.report()), (delays{{"[front] compute", 10}, {"queue", 3000}, {"[back] compute", 20}}));
}

TEST(own_delay, is_unexplained_if_the_request_moved_without_a_word) {
  script s;
  const thread_id front = s.start("front");
  const auto request = s.begin(front, "GET");
  s.stop(front, reason::sleep, s.site({"unrelated"}));
  s.end(s.at(3000).start("back"), request);

  EXPECT_EQ(delays_of(s.report()), (delays{{"unexplained", 3000}}));
}

TEST(own_delay, before_time_zero_is_unexplained) {
  script s;
  const thread_id client = s.start("client");
  const auto request = s.begin(client, "GET", 5000);
  s.after(10).end(client, request);

  EXPECT_EQ(delays_of(s.report()), (delays{{"unexplained", 5000}, {"[client] compute", 10}}));
}

}  // namespace
}  // namespace ldb::test
