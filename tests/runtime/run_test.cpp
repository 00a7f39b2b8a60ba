// Starting and stopping runtimes.
#include <malloc.h>
#include <sched.h>

#include <algorithm>
#include <memory>
#include <stdexcept>

#include "tests/runtime/sockets.hpp"

namespace ldb::test {
namespace {

TEST(run, gives_the_result_of_its_function) {
  EXPECT_EQ(run([] { return 42; }), 42);
  EXPECT_EQ(*run([] { return std::make_unique<int>(7); }), 7);
  EXPECT_EQ(run([owned = std::make_unique<int>(8)]() mutable { return ++*owned; }), 9);
}

TEST(run, rethrows_and_can_be_called_again) {
  EXPECT_EQ(thrown_by([] { run([] { throw std::runtime_error{"from main"}; }); }), "from main");
  EXPECT_GE(run([] { return this_thread::worker(); }), 0);
}

TEST(run, refuses_to_nest) {
  run([] {
    bool ran = false;
    EXPECT_CONTAINS(thrown_by([&] { run([&] { ran = true; }); }), "run() was called from an ldb thread");
    EXPECT_FALSE(ran);
  });
}

TEST(run, refuses_a_config_out_of_range) {
  const config wrong[] = {
      {.workers = -1}, {.workers = 1 << 30}, {.stack_bytes = 1}, {.stack_bytes = SIZE_MAX}, {.blocking_threads = 0}};
  for (const config& each : wrong) EXPECT_THROW(run(each, [] {}), std::invalid_argument) << "number " << &each - wrong;
}

TEST(run, takes_defaults_from_variables) {
  const scoped_variable workers{"LDB_WORKERS", "3"};
  const scoped_variable backend{"LDB_IO", "epoll"};
  const statistics seen = run(stats);
  EXPECT_EQ(seen.workers, 3);
  EXPECT_EQ(seen.io_backend, "epoll");
}

TEST(run, prefers_explicit_values_to_variables) {
  const scoped_variable workers{"LDB_WORKERS", "3"};
  const scoped_variable backend{"LDB_IO", "uring"};
  const statistics seen = run({.workers = 5, .io = io_backend::epoll}, stats);
  EXPECT_EQ(seen.workers, 5);
  EXPECT_EQ(seen.io_backend, "epoll");
}

PROCESS_TEST(run, starts_one_worker_where_one_cpu_is_allowed) {
  const scoped_variable workers{"LDB_WORKERS", nullptr};
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  EXPECT_EQ(run(stats).workers, 1);
}

TEST(run, cancels_the_other_threads_and_waits_for_them) {
  std::atomic<int> cancelled{0};
  channel<int> silent;
  const auto note = [&](std::error_code error) { cancelled += error == errc::cancelled ? 1 : 0; };
  const captured_stderr messages;
  run({.grace = patience}, [&] {
    start([&] { note(sleep_for(1h).error()); });
    start([&] { note(silent.receive().error()); });
    start([&, server = std::make_shared<net::listener>(net::listener::bind(any_loopback_port).value())] {
      note(server->accept().error());
    });
    start([&] {
      while (!this_thread::cancelled()) yield();
      blocking([] { std::this_thread::sleep_for(10ms); });
      start([&] { note(sleep_for(1h).error()); });  // spawned while the runtime stops
    });
    let_others_park();
    start([&] { note(sleep_for(1h).error()); });  // has not started yet
  });
  EXPECT_EQ(cancelled, 5);
  EXPECT_EQ(messages.text(), "");
}

TEST(run, cancels_the_other_threads_after_an_exception) {
  std::error_code seen;
  const auto fail = [&] {
    start([&] { seen = sleep_for(1h).error(); });
    throw std::runtime_error{"from main"};
  };
  EXPECT_EQ(thrown_by([&] { run({.grace = patience}, fail); }), "from main");
  EXPECT_EQ(seen, errc::cancelled);
}

TEST(run, lets_a_handle_outlive_it) {
  thread<int> kept = run({.grace = patience}, [] { return spawn([] { return sleep_for(1h) ? 0 : 6; }); });
  kept.cancel();
  EXPECT_EQ(kept.join(), 6);
}

TEST(run, lets_a_socket_serve_the_next_runtime) {
  connection link = run([] {
    connection made = connected_pair();
    EXPECT_FAILS(made.far.receive(moment), errc::timed_out);
    return made;
  });
  run([&] {
    thread<> writer = start([&] {
      let_others_park();
      EXPECT_OK(link.near.write_all("again"));
    });
    EXPECT_EQ(read_exactly(link.far, 5), "again");
    writer.join();
  });
}

TEST(run, works_twice_at_once_and_the_two_can_talk) {
  const int rounds = scaled(300);
  channel<int> there;
  channel<int> back;
  std::thread other{[&] {
    run([&] {
      while (const result<int> number = there.receive()) EXPECT_OK(back.send(*number + 1));
    });
  }};
  run([&] {
    for (int round = 0; round < rounds; ++round) {
      EXPECT_OK(there.send(round));
      EXPECT_EQ(back.receive().value(), round + 1);
    }
    there.close();
  });
  other.join();
}

// Starts a thread that ignores cancellation, and returns once it is about to wait.
void start_straggler(const std::string& name, const std::function<void()>& body) {
  const auto started = std::make_shared<std::atomic<bool>>(false);
  start({.name = name}, [=] {
    *started = true;
    body();
  });
  EXPECT_TRUE(eventually([&] { return started->load(); }));
  sleep_for(20ms);
}

PROCESS_TEST(straggler, is_named_after_the_grace_period_and_never_runs_again) {
  static semaphore permit{0};
  static std::atomic<bool> ran_again{false};
  const captured_stderr messages;
  steady::time_point main_ended;
  run({.grace = 30ms}, [&] {
    start({.name = "obedient"}, [] { sleep_for(1h); });
    start_straggler("stubborn", [] {
      permit.acquire();
      ran_again = true;
    });
    main_ended = steady::now();
  });
  EXPECT_TRUE(steady::now() - main_ended >= 30ms);
  EXPECT_EQ(occurrences(messages.text(), "stubborn"), 1) << messages.text();

  permit.release();
  run(let_others_park);
  EXPECT_FALSE(ran_again);
}

PROCESS_TEST(straggler, that_yields_for_ever_is_stopped) {
  static std::atomic<long> turns{0};
  const captured_stderr messages;
  run({.grace = 10ms}, [] {
    start_straggler("restless", [] {
      for (;; ++turns) yield();
    });
  });
  EXPECT_CONTAINS(messages.text(), "restless");
  // A worker that the kernel had descheduled may finish its turn.
  const long at_return = turns;
  run([] { sleep_for(20ms); });
  EXPECT_LE(turns, at_return + 1);
}

PROCESS_TEST(straggler, that_hogs_a_worker_does_not_hold_up_the_return) {
  static std::atomic<bool> hogging{false};
  static std::atomic<bool> released{false};
  static std::atomic<bool> ran_again{false};
  const captured_stderr messages;
  run({.workers = 2, .grace = 10ms}, [] {
    start({.name = "glutton", .pinned = true, .worker = 1}, [] {
      hogging = true;
      EXPECT_TRUE(spin_until([] { return released.load(); }));
      sleep_for(1ms);
      ran_again = true;
    });
    EXPECT_TRUE(eventually([] { return hogging.load(); }));
  });
  EXPECT_CONTAINS(messages.text(), "glutton");
  released = true;
  run([] { sleep_for(30ms); });
  EXPECT_FALSE(ran_again);
}

PROCESS_TEST(straggler, in_a_blocking_call_does_not_hold_up_the_return) {
  static std::atomic<bool> released{false};
  static std::atomic<bool> ran_again{false};
  const captured_stderr messages;
  run({.grace = 10ms}, [] {
    start_straggler("offloaded", [] {
      blocking([] { EXPECT_TRUE(spin_until([] { return released.load(); })); });
      ran_again = true;
    });
  });
  EXPECT_CONTAINS(messages.text(), "offloaded");
  released = true;
  run([] { sleep_for(30ms); });
  EXPECT_FALSE(ran_again);
}

PROCESS_TEST(straggler, swallows_no_wake_up_of_a_later_run) {
  static semaphore permit{0};
  static mutex held;
  static shared_mutex held_shared;
  static mutex guard;
  static condition_variable changed;
  const captured_stderr messages;
  held.lock();
  held_shared.lock();
  run({.workers = 1, .grace = 10ms}, [] {
    start_straggler("a", [] { permit.acquire(); });
    start_straggler("b", [] { held.lock(); });
    start_straggler("c", [] { held_shared.lock(); });
    start_straggler("d", [] {
      std::unique_lock lock{guard};
      changed.wait(lock);
    });
  });
  run([] {
    bool ready = false;
    scope heirs;
    heirs.spawn([] { EXPECT_OK(permit.acquire(patience)); });
    heirs.spawn([] { EXPECT_OK(held.lock(patience)); });
    heirs.spawn([] { EXPECT_OK(held_shared.lock(patience)); });
    heirs.spawn([&] {
      std::unique_lock lock{guard};
      ready = true;
      EXPECT_OK(changed.wait(lock, patience));
    });
    EXPECT_TRUE(eventually([&] { return with_lock(guard, [&] { return ready; }); }));
    permit.release();
    held.unlock();
    held_shared.unlock();
    changed.notify_one();
    heirs.join();
  });
}

PROCESS_TEST(default_runtime, starts_with_the_first_spawn_outside_run) {
  EXPECT_EQ(stats().workers, 0);
  EXPECT_GE(spawn(this_thread::worker).join(), 0);
  EXPECT_GE(stats().workers, 1);

  connection link = connected_pair();
  thread<std::string> reader = spawn([&] { return read_exactly(link.far, 2); });
  EXPECT_OK(link.near.write_all("hi"));
  EXPECT_EQ(reader.join(), "hi");

  // It is not disturbed by another runtime, and its threads do not hold up the exit.
  static channel<int> numbers;
  thread<int> survivor = spawn([] { return numbers.receive().value_or(-1); });
  run([] {});
  EXPECT_OK(numbers.send(3, patience));
  EXPECT_EQ(survivor.join(), 3);
  start([] { sleep_for(1h); });
  start([] {
    for (;;) yield();
  });
}

PROCESS_TEST(default_runtime, starts_once_when_kernel_threads_race_to_spawn) {
  constexpr int racers = 8;
  barrier together{racers};
  std::thread threads[racers];
  for (std::thread& each : threads) {
    each = std::thread{[&] {
      together.arrive_and_wait();
      start([] {}).join();
    }};
  }
  for (std::thread& each : threads) each.join();
  EXPECT_EQ(stats().spawned, std::uint64_t{racers});
}

void use_every_part() {
  connection link = connected_pair();
  thread<> reader = start([&] { EXPECT_EQ(read_to_end(link.far), "x"); });
  in_parallel(10, [](int) { sleep_for(50us); });
  blocking([] {});
  EXPECT_FAILS(wait_signal({SIGUSR1}, 0s), errc::timed_out);
  EXPECT_OK(link.near.write_all("x"));
  link.near.close();
  reader.join();
  start([] { sleep_for(1h); });
}

long mapped_pages() { return std::stol(read_file("/proc/self/statm")); }
int mappings() { return occurrences(read_file("/proc/self/maps"), "\n"); }

PROCESS_TEST(run, leaks_nothing_in_a_hundred_runtimes) {
  // The C library keeps an arena and a stack for each kernel thread that it has seen at once, and it may take many
  // rounds to see the most. So allow it one arena, and leave room for a few stacks.
  mallopt(M_ARENA_MAX, 1);
  constexpr int spare_mappings = 20;
  // mimalloc likewise keeps 32 MiB of addresses for each. The guarded build, which is without it, has the tight bound.
  const long spare_pages = ((run([] { return stats().counts_heap; }) ? 560 : 48) << 20) / 4096;

  std::thread{[] {}}.join();  // a sanitizer starts a thread of its own with the first
  const int descriptors = open_descriptors();
  const int threads = kernel_threads();
  for (int round = 0; round < 5; ++round) run(use_every_part);
  const int mappings_when_warm = mappings();
  const long pages_when_warm = mapped_pages();
  const std::size_t heap_when_warm = mallinfo2().uordblks;

  for (int round = 0; round < 100; ++round) run(use_every_part);
  EXPECT_EQ(open_descriptors(), descriptors);
  EXPECT_TRUE(eventually([&] { return kernel_threads() <= threads; }));
  if (sanitized()) return;
  EXPECT_LE(mappings(), mappings_when_warm + spare_mappings);
  EXPECT_LE(mapped_pages(), pages_when_warm + spare_pages);
  EXPECT_LE(mallinfo2().uordblks, heap_when_warm + (256 << 10));
}

}  // namespace
}  // namespace ldb::test
