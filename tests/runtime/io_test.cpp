// Waiting for other libraries' descriptors, and for signals.
#include <fcntl.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "tests/runtime/sockets.hpp"

namespace ldb::test {
namespace {

void put_byte(const owned_descriptor& to) { EXPECT_EQ(write(to.get(), "x", 1), 1); }

void take_byte(const owned_descriptor& from) {
  char byte = 0;
  EXPECT_EQ(read(from.get(), &byte, 1), 1);
}

THREAD_TEST(io_wait, gives_the_events_that_hold_for_as_long_as_they_do) {
  in_mixed_parallel(3, [](int) {
    const pipe_ends pipe = make_pipe();
    EXPECT_EQ(io::wait(pipe.writer.get(), io::readable | io::writable).value(), io::writable);
    EXPECT_FAILS(io::wait(pipe.reader.get(), io::readable, moment), errc::timed_out);
    thread<> writer = start([&] { let_others_park(), put_byte(pipe.writer); });
    for (int again = 0; again < 3; ++again) EXPECT_EQ(io::wait(pipe.reader.get(), io::readable).value(), io::readable);
    take_byte(pipe.reader);
    EXPECT_FAILS(io::wait(pipe.reader.get(), io::readable, moment), errc::timed_out);
    writer.join();
  });
}

THREAD_TEST(io_wait, reports_a_hang_up_and_an_error_unasked) {
  pipe_ends abandoned = make_pipe();
  pipe_ends broken = make_pipe();
  scope waiters;
  waiters.spawn([&] { EXPECT_EQ(io::wait(abandoned.reader.get(), io::readable).value(), POLLHUP); });
  waiters.spawn([&] { EXPECT_EQ(io::wait(broken.writer.get(), io::readable).value(), POLLERR); });
  let_others_park();
  abandoned.writer.close();
  broken.reader.close();
}

THREAD_TEST(io_wait, serves_several_threads_on_one_descriptor) {
  int ends[2];
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
  const owned_descriptor near{ends[0]};
  const owned_descriptor far{ends[1]};
  char block[4096] = {};
  while (write(near.get(), block, sizeof block) > 0) continue;

  thread<> writer = start([&] { EXPECT_EQ(io::wait(near.get(), io::writable).value(), io::writable); });
  thread<> readers = start(
      [&] { in_mixed_parallel(4, [&](int) { EXPECT_EQ(io::wait(near.get(), io::readable).value(), io::readable); }); });
  EXPECT_FAILS(io::wait(near.get(), io::readable, moment), errc::timed_out);
  put_byte(far);
  readers.join();
  ASSERT_FAILS(writer.join(moment), errc::timed_out);
  while (read(far.get(), block, sizeof block) > 0) continue;
  writer.join();
}

THREAD_TEST(io_wait, does_not_disturb_a_stream_on_the_same_descriptor) {
  connection link = connected_pair();
  for (int round = 0; round < 4; ++round) {
    thread<> writer = start([&] { let_others_park(), send_behind_the_runtime(link.near); });
    if (round % 2 == 1) {
      EXPECT_OK(io::wait(link.far.native_handle(), io::readable));
    }
    EXPECT_EQ(read_exactly(link.far, 1), "x");
    writer.join();
  }
}

THREAD_TEST_ON(in_order, io_wait, leaves_a_reader_that_came_during_it_able_to_wake) {
  connection link = connected_pair();
  thread<> watcher = start([&] { io::wait(link.far.native_handle(), POLLRDHUP); });
  yield();
  thread<> reader = start([&] { EXPECT_EQ(read_exactly(link.far, 1), "x"); });
  yield();
  watcher.cancel();
  watcher.join();
  let_others_park();
  send_behind_the_runtime(link.near);
  reader.join();
}

THREAD_TEST(io_wait, takes_a_file_as_ready_and_leaves_its_flags_alone) {
  const owned_descriptor file{open("/proc/self/exe", O_RDONLY)};
  EXPECT_EQ(io::wait(file.get(), io::readable).value(), io::readable);
  EXPECT_EQ(fcntl(file.get(), F_GETFL) & O_NONBLOCK, 0);
}

THREAD_TEST(io_wait, refuses_a_bad_descriptor) {
  EXPECT_FAILS(io::wait(-1, io::readable), std::errc::bad_file_descriptor);
  EXPECT_FAILS(io::wait(1 << 30, io::readable), std::errc::bad_file_descriptor);
}

THREAD_TEST(io_wait_stress, lets_go_of_a_descriptor_when_it_fails) {
  for (int round = 0; round < scaled(200); ++round) {
    pipe_ends pipe = make_pipe();
    const bool cancels = round % 2 == 0;
    thread<> waiter = start({.worker = round}, [&] {
      const result<int> events =
          io::wait(pipe.reader.get(), io::readable, cancels ? forever : deadline{random_delay(100us)});
      EXPECT_FAILS(events, cancels ? errc::cancelled : errc::timed_out);
    });
    sleep_for(random_delay(100us));
    if (cancels) waiter.cancel();
    waiter.join();
    pipe.reader.close();
    ASSERT_EQ(io::wait(pipe.writer.get(), POLLERR).value(), POLLERR) << "the reading end is still open";
  }
}

THREAD_TEST(io_wait_stress, misses_no_event) {
  const pipe_ends pipes[] = {make_pipe(), make_pipe()};
  put_byte(pipes[0].writer);
  in_parallel(2, [&](int index) {
    for (int round = 0; round < scaled(500); ++round) {
      ASSERT_OK(io::wait(pipes[index].reader.get(), io::readable));
      take_byte(pipes[index].reader);
      spin_for(random_delay(20us));
      put_byte(pipes[1 - index].writer);
    }
  });
}

void take_over(std::initializer_list<int> signals) { EXPECT_FAILS(wait_signal(signals, 0s), errc::timed_out); }

void signal_this_process(int number) { EXPECT_EQ(kill(getpid(), number), 0); }

THREAD_TEST(wait_signal, gives_the_number_of_the_signal) {
  take_over({SIGUSR1, SIGINT});
  for (const int number : {SIGUSR1, SIGINT}) {
    const auto wait = [&] { EXPECT_EQ(wait_signal({SIGUSR1, SIGINT}).value(), number); };
    thread<> waiter = start([&] { number == SIGINT ? wait() : blocking(wait); });
    let_others_park();
    signal_this_process(number);
    waiter.join();
  }
  EXPECT_FAILS(wait_signal({SIGUSR1, SIGINT}, moment), errc::timed_out);
}

THREAD_TEST(wait_signal, keeps_one_that_comes_between_two_calls) {
  take_over({SIGUSR1, SIGUSR2});
  EXPECT_EQ(raise(SIGUSR1), 0);
  EXPECT_FAILS(wait_signal({SIGUSR2}, moment), errc::timed_out);
  EXPECT_EQ(wait_signal({SIGUSR1}, 0s).value(), SIGUSR1);
  EXPECT_FAILS(wait_signal({SIGUSR1}, moment), errc::timed_out);
}

THREAD_TEST_ON(in_order, wait_signal, reaches_every_thread_that_waits_for_it) {
  take_over({SIGUSR1, SIGUSR2});
  thread<> other = start([] { EXPECT_FAILS(wait_signal({SIGUSR2}), errc::cancelled); });
  scope waiters;
  for (int count = 0; count < 5; ++count) waiters.spawn([] { EXPECT_EQ(wait_signal({SIGUSR1}).value(), SIGUSR1); });
  let_others_park();
  yield();
  signal_this_process(SIGUSR1);
  waiters.join();
  other.cancel();
  other.join();
}

THREAD_TEST(wait_signal, refuses_signals_that_cannot_be_caught) {
  for (const int number : {SIGKILL, SIGSTOP, 0, -1, 1000})
    EXPECT_FAILS(wait_signal({number}, moment), std::errc::invalid_argument) << number;
}

std::atomic<int> handled{0};

TEST(wait_signal, gives_the_signal_back_when_the_last_runtime_stops) {
  handled = 0;
  const auto before = std::signal(SIGUSR1, [](int) { ++handled; });
  run([] {
    take_over({SIGUSR1});
    kernel_thread{[] { run([] {}); }}.join();
    EXPECT_EQ(raise(SIGUSR1), 0);
  });
  EXPECT_EQ(handled, 0);
  EXPECT_EQ(raise(SIGUSR1), 0);
  EXPECT_EQ(handled, 1);
  run([] { take_over({SIGUSR1}); });
  std::signal(SIGUSR1, before);
}

THREAD_TEST(wait_signal_stress, misses_no_signal) {
  take_over({SIGUSR1});
  semaphore next{0};
  const int rounds = scaled(300);
  kernel_thread sender{[&] {
    for (int round = 0; round < rounds; ++round) {
      next.acquire();
      spin_for(random_delay(100us));
      signal_this_process(SIGUSR1);
    }
  }};
  for (int round = 0; round < rounds; ++round) {
    next.release();
    if (!wait_signal({SIGUSR1}, random_delay(100us))) {
      EXPECT_OK(wait_signal({SIGUSR1}));
    }
  }
}

// Without SA_RESTART, each signal breaks the system call in which a worker or a kernel thread sleeps.
THREAD_TEST(signal, of_the_program_ends_no_wait_early) {
  struct sigaction action{};
  struct sigaction before{};
  action.sa_handler = [](int) { ++handled; };
  action.sa_flags = SA_ONSTACK;
  ASSERT_EQ(sigaction(SIGURG, &action, &before), 0);
  in_mixed_parallel(3, [](int) {
    const pthread_t target = pthread_self();
    connection link = connected_pair();
    std::atomic<bool> done{false};
    kernel_thread pest{[&] {
      for (; !done; std::this_thread::sleep_for(200us)) pthread_kill(target, SIGURG);
    }};
    const auto began = steady::now();
    EXPECT_OK(sleep_for(3ms));
    EXPECT_FAILS(semaphore{0}.acquire(3ms), errc::timed_out);
    EXPECT_FAILS(link.far.receive(3ms), errc::timed_out);
    EXPECT_FAILS(io::wait(link.far.native_handle(), io::readable, 3ms), errc::timed_out);
    EXPECT_TRUE(steady::now() - began >= 12ms);
    done = true;
  });
  sigaction(SIGURG, &before, nullptr);
}

}  // namespace
}  // namespace ldb::test
