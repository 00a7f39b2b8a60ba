// A thread keeps its worker without yielding. An idle worker must take over whatever was waiting on that one.
#include <sys/socket.h>
#include <unistd.h>

#include "tests/runtime/sockets.hpp"

namespace ldb::test {
namespace {

// The victim starts a hog on its own worker and then waits, so the hog runs once the wait is in place. The hog calls
// `trigger`, and keeps the worker until the victim is through. The delays find the other workers still looking for
// work, on their way to sleep, and asleep.
void expect_rescue(const std::function<void()>& wait, const std::function<void()>& trigger) {
  for (int round = 0; round < scaled(12) && !testing::Test::HasFailure(); ++round) {
    if (round % 3 == 0) let_others_park();
    std::atomic<bool> through{false};
    thread<> hog = start({.name = "hog", .pinned = true}, [&] {
      spin_for(round % 4 == 0 ? moment : random_delay(300us));
      trigger();
      EXPECT_TRUE(spin_until([&] { return through.load(); })) << "stranded in round " << round;
    });
    wait();
    through = true;
    hog.join();
  }
}

THREAD_TEST_ON(several_workers, hog, strands_no_timer) {
  expect_rescue([] { EXPECT_OK(sleep_for(100us)); }, [] {});
  expect_rescue([] { EXPECT_OK(sleep_for(3ms)); }, [] {});
}

THREAD_TEST_ON(several_workers, hog, strands_no_timer_while_the_idle_workers_wait_for_later_ones) {
  scope sleepers;
  for (int worker = 0; worker < stats().workers; ++worker)
    sleepers.spawn({.pinned = true, .worker = worker}, [] { sleep_for(1h); });
  expect_rescue([] { EXPECT_OK(sleep_for(500us)); }, [] {});
  sleepers.cancel();
}

THREAD_TEST_ON(several_workers, hog, strands_no_thread_that_yielded) {
  expect_rescue(yield, [] {});
}

THREAD_TEST_ON(several_workers, hog, strands_no_thread_that_it_woke) {
  semaphore permit{0};
  expect_rescue([&] { permit.acquire(); }, [&] { permit.release(); });
}

THREAD_TEST_ON(several_workers, hog, strands_no_thread_that_it_spawned) {
  semaphore permit{0};
  expect_rescue([&] { permit.acquire(); }, [&] { start([&] { permit.release(); }); });
}

THREAD_TEST_ON(several_workers, hog, strands_no_thread_that_a_kernel_thread_woke) {
  semaphore permit{0};
  expect_rescue([&] { permit.acquire(); }, [&] { std::thread{[&] { permit.release(); }}.join(); });
}

THREAD_TEST_ON(several_workers, hog, strands_no_thread_that_was_sent_to_its_worker) {
  semaphore permit{0};
  const auto send_here = [&] {
    const int here = this_thread::worker();
    std::thread{[&] { start({.worker = here}, [&] { permit.release(); }); }}.join();
  };
  expect_rescue([&] { permit.acquire(); }, send_here);
}

THREAD_TEST_ON(several_workers, hog, strands_no_blocking_call) {
  semaphore permit{0};
  expect_rescue([&] { blocking([&] { permit.acquire(); }); }, [&] { permit.release(); });
}

THREAD_TEST_ON(several_workers, hog, strands_no_reader) {
  connection link = connected_pair();
  const auto send = [&] { send_behind_the_runtime(link.near); };
  expect_rescue([&] { EXPECT_EQ(read_exactly(link.far, 1), "x"); }, send);
  expect_rescue([&] { EXPECT_OK(link.far.receive()); }, send);
}

THREAD_TEST_ON(several_workers, hog, strands_no_first_read_of_a_connection) {
  std::vector<connection> links(static_cast<std::size_t>(scaled(12)));
  for (connection& link : links) link = connected_pair();
  auto to_read = links.begin();
  auto to_send = links.begin();
  expect_rescue([&] { EXPECT_OK(to_read++->far.receive()); }, [&] { send_behind_the_runtime(to_send++->near); });
}

THREAD_TEST_ON(several_workers, hog, strands_no_reader_that_times_out) {
  connection link = connected_pair();
  expect_rescue([&] { EXPECT_FAILS(link.far.receive(500us), errc::timed_out); }, [] {});
}

THREAD_TEST_ON(several_workers, hog, strands_no_writer) {
  connection link = connected_pair(abstract_address());
  const std::string block(4096, 'b');
  const auto write_when_full = [&] {
    while (send(link.near.native_handle(), block.data(), block.size(), MSG_DONTWAIT) > 0) continue;
    EXPECT_OK(link.near.write_all("x"));
  };
  std::atomic<bool> written{false};
  const auto drain = [&] {
    char bytes[4096];
    EXPECT_TRUE(spin_until([&] {
      while (recv(link.far.native_handle(), bytes, sizeof bytes, MSG_DONTWAIT) > 0) continue;
      return written.exchange(false);
    }));
  };
  expect_rescue([&] { write_when_full(), written = true; }, drain);
}

THREAD_TEST_ON(several_workers, hog, strands_no_acceptor) {
  net::listener server = net::listener::bind(any_loopback_port).value();
  const net::address target = server.local_address().value();
  const auto knock = [&] {
    const owned_descriptor client{socket(AF_INET, SOCK_STREAM, 0)};
    EXPECT_EQ(connect(client.get(), target.native(), target.native_size()), 0);
  };
  expect_rescue([&] { EXPECT_OK(server.accept()); }, knock);
}

THREAD_TEST_ON(several_workers, hog, strands_no_wait_for_a_foreign_descriptor) {
  const pipe_ends pipe = make_pipe();
  const auto wait_and_read = [&] {
    char byte = 0;
    EXPECT_OK(io::wait(pipe.reader.get(), io::readable));
    EXPECT_EQ(read(pipe.reader.get(), &byte, 1), 1);
  };
  expect_rescue(wait_and_read, [&] { EXPECT_EQ(write(pipe.writer.get(), "x", 1), 1); });
}

THREAD_TEST_ON(several_workers, hog, holds_up_no_close_or_cancel_of_a_read_that_began_on_its_worker) {
  for (int round = 0; round < scaled(20); ++round) {
    const bool closes = round % 2 == 0;
    connection link = connected_pair();
    latch hogging{1};
    std::atomic<bool> through{false};
    thread<> hog;
    thread<> reader = start([&] {
      hog = start({.pinned = true}, [&] {
        hogging.count_down();
        EXPECT_TRUE(spin_until([&] { return through.load(); }));
      });
      char bytes[8];
      EXPECT_FAILS(link.far.read(bytes), closes ? errc::closed : errc::cancelled);
    });
    hogging.wait();
    closes ? link.far.close() : reader.cancel();
    reader.join();
    link.far.close();
    EXPECT_EQ(read_to_end(link.near), "");
    through = true;
    hog.join();
  }
}

// Each rescued thread becomes the next hog, so the worker that was watching the timers or the sockets has to hand
// that duty on.
THREAD_TEST_ON(setup{.least_workers = 4}, hog, after_hog_strands_nothing_while_a_worker_is_left) {
  constexpr int count = 4;
  for (int round = 0; round < scaled(8); ++round) {
    connection links[count];
    for (connection& link : links) link = connected_pair();
    std::atomic<int> awake{0};
    in_parallel(count, [&](int index) {
      if (index == 0 || round % 2 == 0) {
        sleep_for((index + 1) * 1ms);
      } else {
        EXPECT_OK(links[index - 1].far.receive());
      }
      ++awake;
      spin_for(random_delay(1ms));
      send_behind_the_runtime(links[index].near);
      EXPECT_TRUE(spin_until([&] { return awake == count; })) << "stranded in round " << round;
    });
  }
}

}  // namespace
}  // namespace ldb::test
