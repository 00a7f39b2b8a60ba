// Waits for locks. Every figure is in microseconds, and exact.
#include <gtest/gtest.h>

#include "tests/profiler/script.hpp"

namespace ldb::test {
namespace {

constexpr auto as_reader = trace::lock_mode::shared;

TEST(lock_delay, is_split_among_the_holders_in_turn) {
  script s{2};
  const auto handler = s.site({"handler"});
  const thread_id first = s.start("a");
  s.acquire(first, "db", s.site({"rebuild"}));
  std::vector<thread_id> others;
  for (const char* name : {"b", "c", "d"}) s.wait_for(others.emplace_back(s.start(name, 1)), "db", handler);
  const thread_id client = s.start("client", 1);
  const auto request = s.begin(client, "GET");
  s.wait_for(client, "db", handler);

  s.at(50'000);
  thread_id holder = first;
  for (std::size_t index = 0; index < others.size(); ++index) {
    s.release(holder, "db").wake(others[index], holder).stop(holder, reason::exit);
    holder = others[index];
    s.run(holder).acquire(holder, "db", s.site({"minor" + std::to_string(index)})).after(1000);
  }
  s.release(holder, "db").wake(client, holder).stop(holder, reason::exit);
  s.run(client).acquire(client, "db", handler).after(10).release(client, "db").end(client, request);

  const analysis::report report = s.report();
  EXPECT_EQ(s.violations(), "");
  EXPECT_EQ(delays_of(report), (delays{{"rebuild lock", 50'000},
                                       {"minor0 lock", 1000},
                                       {"minor1 lock", 1000},
                                       {"minor2 lock", 1000},
                                       {"handler compute", 10}}));
  const analysis::cause& top = report.causes.at(0);
  EXPECT_EQ(top.thread, "a");
  EXPECT_EQ(top.parts.at(0).lock, "db");
  EXPECT_EQ(top.parts.at(0).waiter_site.function()->function, "handler");
  EXPECT_EQ(top.stalls.count, 1U);
  EXPECT_EQ(top.stalls.total_ns, 50 * ms);
}

TEST(lock_delay, spares_a_busier_lock_that_no_request_uses) {
  script s{3};
  const auto noise = s.site({"noise"});
  const thread_id loud = s.start("loud", 2);
  s.acquire(loud, "stats", noise);
  for (int count = 0; count < 100; ++count) s.wait_for(s.start("crowd", 1), "stats", noise);

  const thread_id holder = s.start("holder");
  s.acquire(holder, "db", s.site({"snapshot"}));
  const thread_id client = s.start("client", 1);
  const auto request = s.begin(client, "GET");
  s.wait_for(client, "db", s.site({"handler"}));
  s.at(5000).release(holder, "db").wake(client, holder).run(client, 1).end(client, request);
  s.at(900'000).release(loud, "stats");

  EXPECT_EQ(delays_of(s.report()), (delays{{"snapshot lock", 5000}}));
}

TEST(lock_delay, follows_a_holder_that_waits_for_a_second_lock) {
  script s{2};
  const thread_id deep = s.start("deep");
  s.acquire(deep, "log", s.site({"rotate"}));
  const thread_id middle = s.start("middle", 1);
  s.acquire(middle, "db", s.site({"update"})).wait_for(middle, "log", s.site({"append", "update"}));
  const thread_id client = s.start("client", 1);
  const auto request = s.begin(client, "GET");
  s.wait_for(client, "db", s.site({"handler"}));

  s.at(30'000)
      .release(deep, "log")
      .wake(middle, deep)
      .run(middle, 1)
      .acquire(middle, "log", s.site({"append", "update"}));
  s.release(middle, "log").at(32'000).release(middle, "db").wake(client, middle).stop(middle, reason::exit);
  s.run(client, 1).end(client, request);

  EXPECT_EQ(s.violations(), "");
  EXPECT_EQ(delays_of(s.report()), (delays{{"rotate lock", 30'000}, {"update lock", 2000}}));
}

TEST(lock_delay, follows_a_holder_into_the_run_queue) {
  script s{2};
  const thread_id holder = s.start("holder");
  s.acquire(holder, "db", s.site({"update"})).stop(holder, reason::yield);
  const thread_id hog = s.start("cruncher");
  const thread_id client = s.start("client", 1);
  const auto request = s.begin(client, "GET");
  s.wait_for(client, "db", s.site({"handler"}));
  s.at(20'000).stop(hog, reason::exit).run(holder).release(holder, "db").wake(client, holder);
  s.run(client, 1).end(client, request);

  EXPECT_EQ(delays_of(s.report()), (delays{{"[cruncher] hog", 20'000}}));
}

TEST(lock_delay, follows_the_woken_waiter_while_the_lock_is_free) {
  script s{2};
  const auto handler = s.site({"handler"});
  const thread_id holder = s.start("holder");
  s.acquire(holder, "db", s.site({"update"}));
  const thread_id heir = s.start("heir", 1);
  s.wait_for(heir, "db", handler);
  const thread_id client = s.start("client", 1);
  const auto request = s.begin(client, "GET");
  s.wait_for(client, "db", handler);

  s.at(2000).release(holder, "db").wake(heir, holder).stop(holder, reason::exit);
  const thread_id hog = s.start("cruncher");
  s.at(12'000).stop(hog, reason::exit).run(heir).acquire(heir, "db", handler).release(heir, "db").wake(client, heir);
  s.run(client, 1).end(client, request);

  EXPECT_EQ(delays_of(s.report()), (delays{{"update lock", 2000}, {"[cruncher] hog", 10'000}}));
}

TEST(lock_delay, goes_on_when_the_waiter_loses_the_race) {
  script s{2};
  const auto handler = s.site({"handler"});
  const thread_id holder = s.start("holder");
  s.acquire(holder, "db", s.site({"first"}));
  const thread_id client = s.start("client", 1);
  const auto request = s.begin(client, "GET");
  s.wait_for(client, "db", handler);
  s.at(3000).release(holder, "db").wake(client, holder).acquire(holder, "db", s.site({"second"}));
  s.run(client, 1).wait_for(client, "db", handler);
  s.at(10'000).release(holder, "db").wake(client, holder).run(client, 1).end(client, request);

  EXPECT_EQ(delays_of(s.report()), (delays{{"first lock", 3000}, {"second lock", 7000}}));
}

TEST(lock_delay, goes_to_the_oldest_of_several_readers) {
  script s{3};
  const thread_id early = s.start("early");
  const thread_id late = s.start("late", 1);
  s.acquire(early, "db", s.site({"scan"}), as_reader).acquire(late, "db", s.site({"export_all"}), as_reader);
  const thread_id client = s.start("client", 2);
  const auto request = s.begin(client, "SET");
  s.wait_for(client, "db", s.site({"handler"}));
  s.at(4000).release(early, "db", as_reader);
  s.at(9000).release(late, "db", as_reader).wake(client, late).run(client, 2).end(client, request);

  EXPECT_EQ(delays_of(s.report()), (delays{{"scan lock", 4000}, {"export_all lock", 5000}}));
}

TEST(lock_delay, goes_to_where_its_holder_sleeps) {
  script s;
  const thread_id holder = s.start("holder");
  s.acquire(holder, "db", s.site({"update"})).stop(holder, reason::sleep, s.site({"retry", "update"}));
  const thread_id client = s.start("client");
  const auto request = s.begin(client, "GET");
  s.wait_for(client, "db", s.site({"handler"}));
  s.at(8000).poll(holder).run(holder).release(holder, "db").wake(client, holder).stop(holder, reason::exit);
  s.run(client).end(client, request);

  const analysis::report report = s.report();
  EXPECT_EQ(delays_of(report), (delays{{"retry lock", 8000}}));
  EXPECT_EQ(report.causes.at(0).parts.at(0).waited_in, reason::sleep);
  EXPECT_EQ(report.causes.at(0).parts.at(0).lock, "db");
  EXPECT_EQ(report.causes.at(0).site.frames.at(1).function, "update");
}

TEST(lock_delay, names_a_kernel_thread_that_holds_the_lock) {
  script s;
  const thread_id outsider = s.spawn("", trace::no_worker, trace::spawned_kernel_thread);
  s.acquire(outsider, "db", s.site({"reload"}));
  const thread_id client = s.start("client");
  const auto request = s.begin(client, "GET");
  s.wait_for(client, "db", s.site({"handler"}));
  s.at(6000).release(outsider, "db").wake(client, outsider).after(40).run(client).end(client, request);

  EXPECT_EQ(s.violations(), "");
  EXPECT_EQ(delays_of(s.report()), (delays{{"reload lock", 6000}, {"queue", 40}}));
}

TEST(lock_delay, does_not_blame_the_holder_of_an_earlier_lock_at_the_same_address) {
  script s{2};
  const thread_id abandoned = s.start("abandoned");
  s.acquire(abandoned, "db", s.site({"forgotten"})).stop(abandoned, reason::sleep);
  const thread_id holder = s.at(1000).start("holder");
  s.acquire(holder, "db", s.site({"update"}));
  const thread_id client = s.start("client", 1);
  const auto request = s.begin(client, "GET");
  s.wait_for(client, "db", s.site({"handler"}));
  s.at(4000).release(holder, "db").wake(client, holder).run(client, 1).end(client, request);

  EXPECT_EQ(delays_of(s.report()), (delays{{"update lock", 3000}}));
}

TEST(lock_delay, of_a_deadlock_that_timed_out_is_unexplained) {
  script s;
  const auto where = s.site({"transfer"});
  const thread_id rival = s.start("rival");
  s.acquire(rival, "b", where).stop(rival, reason::yield);
  const thread_id client = s.start("client");
  const auto request = s.begin(client, "MOVE");
  s.acquire(client, "a", where).wait_for(client, "b", where).run(rival).wait_for(rival, "a", where);
  s.at(7000).poll(client).run(client).end(client, request);

  EXPECT_EQ(delays_of(s.report()), (delays{{"unexplained", 7000}}));
}

// All wait from time zero. After the first hold, each holds the lock for 1 µs.
delays convoy(std::uint64_t waiters, std::uint64_t first_hold) {
  script s{2};
  const auto handler = s.site({"handler"});
  thread_id holder = s.start("holder");
  s.acquire(holder, "db", s.site({"snapshot"}));
  std::vector<std::pair<thread_id, std::uint64_t>> queue;
  for (std::uint64_t count = 0; count < waiters; ++count) {
    const thread_id client = s.start("client", 1);
    queue.emplace_back(client, s.begin(client, "GET"));
    s.wait_for(client, "db", handler);
  }
  s.at(first_hold).release(holder, "db");
  for (const auto& [client, request] : queue) {
    s.wake(client, holder).stop(holder, reason::exit).run(client).acquire(client, "db", handler);
    s.after(1).release(client, "db").end(client, request);
    holder = client;
  }
  return delays_of(s.report({.slow_ns = 900 * us}));
}

// Following each of these waiters by itself would take five billion steps.
TEST(lock_delay, of_a_draining_queue_goes_to_the_hold_that_built_it) {
  constexpr std::uint64_t waiters = 100'000;
  EXPECT_EQ(convoy(waiters, 400'000), (delays{{"snapshot lock", waiters * 400'000},
                                              {"snapshot lock backlog", waiters * (waiters - 1) / 2},
                                              {"handler compute", waiters - 1},
                                              {"[client] compute", 1}}));  // no one waited for the last hold
}

TEST(lock_delay, of_a_queue_that_far_outlasts_the_hold_goes_to_the_later_holders) {
  constexpr std::uint64_t waiters = 10'000;
  EXPECT_EQ(convoy(waiters, 1000),
            (delays{{"snapshot lock", waiters * 1000}, {"handler lock", waiters * (waiters - 1) / 2}}));
}

}  // namespace
}  // namespace ldb::test
