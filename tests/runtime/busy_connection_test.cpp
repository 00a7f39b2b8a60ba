// Under io_uring a connection's reads move to epoll after its first few. None of that may show.
#include <sys/socket.h>

#include <filesystem>

#include "tests/runtime/sockets.hpp"

namespace ldb::test {
namespace {

bool is_in_an_epoll_set(const net::stream& socket) {
  char entry[32];
  std::snprintf(entry, sizeof entry, "tfd: %8d ", socket.native_handle());
  return std::ranges::any_of(std::filesystem::directory_iterator{"/proc/self/fdinfo"},
                             [&](const auto& each) { return read_file(each.path()).find(entry) != std::string::npos; });
}

THREAD_TEST(busy_connection, joins_an_epoll_set_where_a_short_one_on_a_ring_does_not) {
  connection link = connected_pair();
  EXPECT_FAILS(link.far.receive(moment), errc::timed_out);
  if (!profiled()) {
    EXPECT_EQ(is_in_an_epoll_set(link.far), stats().io_backend == "epoll");
  }
  make_busy(link);
  EXPECT_TRUE(is_in_an_epoll_set(link.far));
}

THREAD_TEST(busy_connection_stress, loses_no_byte_at_any_point_of_the_move) {
  for (int round = 0; round < scaled(30); ++round) {
    connection link = connected_pair();
    const std::string sent = pattern(40);
    thread<> writer = start([&] {
      for (std::size_t done = 0; done < sent.size(); done += 4) {
        sleep_for(random_delay(100us));
        EXPECT_OK(link.near.write_all(std::string_view{sent}.substr(done, 4)));
      }
      EXPECT_OK(link.near.shutdown_write());
    });
    std::string got;
    for (char room[3];;) {
      const result<std::size_t> count = link.far.read(room, round % 2 == 0 ? forever : deadline{random_delay(100us)});
      if (count && *count == 0) break;
      if (count) got.append(room, *count);
    }
    EXPECT_EQ(got, sent);
    writer.join();
  }
}

THREAD_TEST(busy_connection, ends_its_read_at_a_cancel_and_at_a_close) {
  connection link = connected_pair();
  make_busy(link);
  for (const errc expected : {errc::cancelled, errc::closed}) {
    thread<> reader = start([&] { EXPECT_FAILS(link.far.receive(), expected); });
    let_others_park();
    expected == errc::closed ? link.far.close() : reader.cancel();
    reader.join();
  }
  EXPECT_EQ(read_to_end(link.near), "");
}

THREAD_TEST_ON(one_worker, busy_connection, leaves_its_sleeping_worker_awake_to_everything_else) {
  connection busy = connected_pair();
  make_busy(busy);
  for (int round = 0; round < scaled(20); ++round) {
    connection fresh = connected_pair();
    semaphore permit{0};
    std::thread outsider{[&] {
      for (const net::stream* const each : {&fresh.near, &busy.near}) {
        std::this_thread::sleep_for(random_delay(moment));
        send_behind_the_runtime(*each);
      }
      std::this_thread::sleep_for(random_delay(moment));
      permit.release();
    }};
    EXPECT_EQ(read_exactly(fresh.far, 1), "x");
    EXPECT_EQ(read_exactly(busy.far, 1), "x");
    permit.acquire();
    outsider.join();
  }
}

// The second read begins while the ring has work pending for the worker, which the kernel takes for a signal.
THREAD_TEST_ON(in_order, busy_connection, reads_on_past_urgent_data_while_the_ring_is_at_work) {
  for (int round = 0; round < 10; ++round) {
    connection busy = connected_pair();
    connection fresh = connected_pair();
    make_busy(busy);
    thread<> other = start([&] { EXPECT_OK(fresh.far.receive()); });
    EXPECT_EQ(send(busy.near.native_handle(), "ab!", 3, MSG_OOB), 3);
    EXPECT_EQ(send(busy.near.native_handle(), "cd", 2, 0), 2);
    let_others_park();
    EXPECT_EQ(read_exactly(busy.far, 2), "ab");

    std::atomic<bool> is_sent{false};
    std::thread outsider{[&] {
      std::this_thread::sleep_for(200us);
      send_behind_the_runtime(fresh.near);
      is_sent = true;
    }};
    while (!is_sent) continue;
    char bytes[2];
    EXPECT_OK(busy.far.read(bytes));
    outsider.join();
    other.join();
  }
}

// More than one poll takes at once.
THREAD_TEST_ON(one_worker, busy_connection, is_served_among_many_while_a_thread_keeps_the_worker_from_resting) {
  constexpr int count = 150;
  net::listener server = net::listener::bind(any_loopback_port).value();
  std::vector<connection> links(count);
  for (connection& link : links) link = connect_through(server);
  in_parallel(count, [&](int index) { make_busy(links[index]); });
  std::atomic<int> served{0};
  scope readers;
  for (connection& link : links)
    readers.spawn([&] {
      EXPECT_EQ(read_exactly(link.far, 1), "x");
      ++served;
    });
  let_others_park();
  for (const connection& link : links) send_behind_the_runtime(link.near);
  while (served < count) yield();
}

}  // namespace
}  // namespace ldb::test
