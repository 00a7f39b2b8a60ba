#include <fcntl.h>
#include <malloc.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <vector>

#include "tests/runtime/sockets.hpp"

namespace ldb::test {
namespace {

void on_tcp_and_unix(const std::function<void(connection&)>& body) {
  for (const std::string& address : {std::string{any_loopback_port}, abstract_address()}) {
    connection link = connected_pair(address);
    body(link);
  }
}

THREAD_TEST(stream, knows_both_its_ends) {
  net::listener server = net::listener::bind(any_loopback_port).value();
  const connection link = connect_through(server);
  EXPECT_EQ(link.near.peer_address()->to_string(), address_of(server));
  EXPECT_EQ(link.far.port(), server.port());
  EXPECT_TRUE(link.far.peer_address().value() == link.near.local_address().value());
}

THREAD_TEST(stream, has_no_delay_and_is_not_inherited) {
  const connection link = connected_pair();
  for (const int handle : {link.near.native_handle(), link.far.native_handle()}) {
    int on = 0;
    socklen_t size = sizeof on;
    EXPECT_EQ(getsockopt(handle, IPPROTO_TCP, TCP_NODELAY, &on, &size), 0);
    EXPECT_NE(on, 0);
    EXPECT_EQ(fcntl(handle, F_GETFD), FD_CLOEXEC);
  }
}

THREAD_TEST(stream, reads_what_fits_and_keeps_the_rest) {
  on_tcp_and_unix([](connection& link) {
    EXPECT_EQ(link.near.write("abcdef").value(), 6U);
    char bytes[5] = "....";
    EXPECT_EQ(link.far.read({bytes, 2}).value(), 2U);
    EXPECT_STREQ(bytes, "ab..");
    EXPECT_EQ(link.far.read({bytes, 4}).value(), 4U);
    EXPECT_STREQ(bytes, "cdef");
    EXPECT_FAILS(link.far.read(bytes, moment), errc::timed_out);
  });
}

THREAD_TEST(stream, takes_empty_reads_and_writes) {
  on_tcp_and_unix([](connection& link) {
    EXPECT_OK(link.near.write_all(""));
    EXPECT_FAILS(link.far.receive(moment), errc::timed_out);
    EXPECT_OK(link.near.write_all("x"));
    EXPECT_EQ(link.far.read({}).value(), 0U);
    EXPECT_EQ(read_exactly(link.far, 1), "x");
  });
}

// A short read suggests that the socket is drained, but the end came with the same wake-up and will not come again.
THREAD_TEST(stream, sees_an_end_that_arrives_with_the_last_bytes) {
  for (const bool reader_first : {true, false}) {
    on_tcp_and_unix([&](connection& link) {
      thread<> reader = start([&] {
        if (!reader_first) let_others_park();
        char bytes[64];
        EXPECT_EQ(link.far.read(bytes).value(), 1U);
        for (int again = 0; again < 2; ++again) {
          EXPECT_EQ(link.far.read(bytes).value(), 0U);
          EXPECT_FAILS(link.far.receive(), errc::closed);
        }
      });
      if (reader_first) let_others_park();
      send_behind_the_runtime(link.near);
      EXPECT_OK(link.near.shutdown_write());
      reader.join();
    });
  }
}

// The kernel ends a read at urgent data, so a short read does not prove that the socket is drained.
THREAD_TEST(stream, reads_on_past_urgent_data) {
  connection link = connected_pair();
  thread<> reader = start([&] { EXPECT_EQ(read_exactly(link.far, 4), "abcd"); });
  let_others_park();
  EXPECT_EQ(send(link.near.native_handle(), "ab!", 3, MSG_OOB), 3);
  EXPECT_EQ(send(link.near.native_handle(), "cd", 2, 0), 2);
  reader.join();
}

THREAD_TEST(stream, lends_buffers_that_stay_valid_and_can_move) {
  connection link = connected_pair();
  const std::string sent = pattern(20 * net::buffer::max_size);
  thread<> writer = start([&] { EXPECT_TRUE(link.near.write_all(sent) && link.near.shutdown_write()); });
  std::vector<net::buffer> kept;
  while (result<net::buffer> part = link.far.receive()) {
    EXPECT_TRUE(!part->empty() && part->size() <= net::buffer::max_size);
    kept.push_back(std::move(*part));
    EXPECT_TRUE(part->empty());
  }
  writer.join();
  link = {};

  std::string received;
  for (net::buffer& part : kept) {
    EXPECT_TRUE(part == std::string_view(part.data(), part.size()));
    received.append(part.begin(), part.end());
  }
  EXPECT_TRUE(received == sent);
  kept.front() = std::move(kept.back());
  kernel_thread{[&] { kept.clear(); }}.join();
}

TEST(stream, lends_a_buffer_that_outlives_the_runtime) {
  const net::buffer kept = run([] {
    connection link = connected_pair();
    EXPECT_OK(link.near.write_all("kept"));
    return link.far.receive().value();
  });
  EXPECT_EQ(std::string_view{kept}, "kept");
}

THREAD_TEST_ON(one_worker, stream, holds_no_buffer_while_it_is_idle) {
  if (sanitized()) GTEST_SKIP() << "the sanitizer's heap is not the C library's";
  std::vector<connection> links(200);
  for (connection& link : links) {
    link = connected_pair(abstract_address());
    EXPECT_TRUE(link.near.write_all("x") && link.far.receive());  // the pool has what it keeps anyway
  }
  const std::size_t heap_before = mallinfo2().uordblks;
  latch waiting{std::ssize(links)};
  scope readers;
  for (connection& link : links) {
    readers.spawn([&] {
      waiting.count_down();
      EXPECT_FAILS(link.far.receive(), errc::cancelled);
    });
  }
  waiting.wait();
  let_others_park();
  EXPECT_LT(mallinfo2().uordblks, heap_before + links.size() * net::buffer::max_size / 4);
  readers.cancel();
}

THREAD_TEST(stream, makes_a_writer_wait_for_a_slow_reader) {
  on_tcp_and_unix([](connection& link) {
    shrink_buffers(link);
    const std::string sent = pattern(3 << 20);
    thread<> writer = start([&] { EXPECT_TRUE(link.near.write_all(sent) && link.near.shutdown_write()); });
    ASSERT_FAILS(writer.join(10ms), errc::timed_out);
    EXPECT_TRUE(read_to_end(link.far) == sent);
    writer.join();
  });
}

THREAD_TEST(stream_stress, reads_and_writes_at_once_in_both_directions) {
  const std::string sent = pattern(scaled(2) << 20);
  on_tcp_and_unix([&](connection& link) {
    shrink_buffers(link);
    // Of the six, one writer and one reader are kernel threads.
    in_mixed_parallel(6, [&](int index) {
      if (index == 0 || index == 2) {
        EXPECT_OK((index == 0 ? link.near : link.far).write_all(sent));
      } else if (index == 3 || index == 5) {
        EXPECT_TRUE(read_exactly(index == 3 ? link.near : link.far, sent.size()) == sent);
      }
    });
  });
}

THREAD_TEST(stream_stress, loses_no_bytes_to_reads_that_time_out) {
  on_tcp_and_unix([](connection& link) {
    const std::string sent = pattern(scaled(400));
    kernel_thread writer{[&] {
      for (const char& byte : sent) {
        spin_for(random_delay(200us));
        EXPECT_OK(link.near.write_all({&byte, 1}));
      }
      link.near.close();
    }};
    std::string received;
    for (bool ended = false; !ended;) {
      const result<net::buffer> part = link.far.receive(random_delay(100us));
      if (part) received += part->view();
      char bytes[3];
      const result<std::size_t> count = link.far.read(bytes, random_delay(100us));
      received.append(bytes, count.value_or(0));
      ended = count != errc::timed_out && count.value() == 0;
    }
    EXPECT_TRUE(received == sent);
  });
}

THREAD_TEST(stream_stress, sends_no_bytes_from_writes_that_time_out) {
  const std::string sent = pattern(scaled(2) << 20);
  on_tcp_and_unix([&](connection& link) {
    shrink_buffers(link);
    thread<> writer = start([&] {
      for (std::string_view left = sent; !left.empty();) {
        const result<std::size_t> written = link.near.write(left, random_delay(300us));
        if (written != errc::timed_out) left.remove_prefix(written.value());
      }
      EXPECT_OK(link.near.shutdown_write());
    });
    std::string received;
    while (const result<net::buffer> part = link.far.receive()) {
      received += part->view();
      sleep_for(random_delay(200us));
    }
    writer.join();
    EXPECT_TRUE(received == sent);
  });
}

THREAD_TEST(stream_stress, echoes_on_many_connections) {
  constexpr int clients = 300;
  net::listener server = net::listener::bind(any_loopback_port).value();
  const std::string address = address_of(server);
  const auto echo = [](net::stream client) {
    while (const result<net::buffer> bytes = client.receive()) {
      const request tagged{"echo"};
      EXPECT_OK(client.write_all(*bytes));
    }
  };
  thread<> acceptor = start([&] {
    while (result<net::stream> client = server.accept()) spawn(echo, std::move(*client));
  });
  latch all_connected{clients};
  in_parallel(clients, [&](int index) {
    net::stream link = net::stream::connect(address).value();
    all_connected.arrive_and_wait();
    for (int round = 0; round < scaled(10); ++round) {
      const std::string message = std::to_string(index) + pattern(random_below(2000));
      ASSERT_OK(link.write_all(message));
      ASSERT_TRUE(read_exactly(link, message.size()) == message);
    }
  });
  server.close();
  acceptor.join();
}

THREAD_TEST(stream, goes_on_writing_to_a_peer_that_half_closes_mid_write) {
  on_tcp_and_unix([](connection& link) {
    shrink_buffers(link);
    const std::string sent = pattern(2 << 20);
    thread<> writer = start([&] { EXPECT_TRUE(link.near.write_all(sent) && link.near.shutdown_write()); });
    thread<> reader = start([&] { EXPECT_EQ(read_to_end(link.near), ""); });
    let_others_park();
    EXPECT_OK(link.far.shutdown_write());
    reader.join();
    EXPECT_FAILS(writer.join(moment), errc::timed_out);
    EXPECT_TRUE(read_to_end(link.far) == sent);
    writer.join();
  });
}

// SIGPIPE has its default action in these tests, so one would end the program.
void expect_broken(const result<void>& written) {
  EXPECT_TRUE(written.error() == std::errc::broken_pipe || written.error() == std::errc::connection_reset)
      << written.error().message();
}

THREAD_TEST(stream, fails_without_sigpipe_when_the_peer_goes_away_mid_write) {
  const std::string bytes(4 << 20, 'w');
  for (int variant = 0; variant < 4; ++variant) {
    on_tcp_and_unix([&](connection& link) {
      shrink_buffers(link);
      const auto write = [&] {
        for (int again = 0; again < 3; ++again) expect_broken(link.near.write_all(bytes));
      };
      thread<> writer = start([&] { variant < 2 ? write() : blocking(write); });
      EXPECT_OK(link.far.receive());
      let_others_park();
      variant % 2 == 0 ? reset(link.far) : link.far.close();
      writer.join();
    });
  }
}

THREAD_TEST(stream, fails_without_sigpipe_after_its_own_shutdown) {
  on_tcp_and_unix([](connection& link) {
    EXPECT_OK(link.near.shutdown_write());
    expect_broken(link.near.write_all("x"));
    EXPECT_OK(link.far.write_all("still heard"));
    EXPECT_EQ(read_exactly(link.near, 11), "still heard");
  });
}

THREAD_TEST(stream, tells_a_reader_of_a_reset) {
  connection link = connected_pair();
  thread<> reader = start([&] { EXPECT_FAILS(link.far.receive(), std::errc::connection_reset); });
  let_others_park();
  reset(link.near);
  reader.join();
}

}  // namespace
}  // namespace ldb::test
