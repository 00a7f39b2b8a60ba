// Closing a socket, or cancelling its thread, under an operation that is in the kernel.
#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <vector>

#include "tests/runtime/sockets.hpp"

namespace ldb::test {
namespace {

void expect_closed_socket(net::stream& socket) {
  char byte[1];
  EXPECT_FALSE(socket.is_open());
  EXPECT_EQ(socket.native_handle(), -1);
  EXPECT_EQ(socket.port(), 0);
  EXPECT_FAILS(socket.read(byte), errc::closed);
  EXPECT_FAILS(socket.receive(), errc::closed);
  EXPECT_FAILS(socket.write("x"), errc::closed);
  EXPECT_FAILS(socket.write_all(""), errc::closed);
  EXPECT_FAILS(socket.shutdown_write(), errc::closed);
  EXPECT_FAILS(socket.local_address(), errc::closed);
  EXPECT_FAILS(socket.peer_address(), errc::closed);
  socket.close();
}

THREAD_TEST(close, leaves_a_socket_like_an_empty_or_moved_from_one) {
  net::stream empty;
  expect_closed_socket(empty);
  EXPECT_FAILS(net::listener{}.accept(), errc::closed);
  EXPECT_FAILS(net::udp_socket{}.send("x"), errc::closed);

  connection link = connected_pair();
  net::stream moved = std::move(link.far);
  expect_closed_socket(link.far);
  EXPECT_TRUE(moved.is_open());
  EXPECT_OK(link.near.write_all("unread"));
  moved.close();
  expect_closed_socket(moved);
}

THREAD_TEST(close, happens_on_assignment_and_delivers_what_was_written) {
  connection link = connected_pair();
  EXPECT_OK(link.near.write_all("last words"));
  link.near = {};
  EXPECT_EQ(read_to_end(link.far), "last words");
}

THREAD_TEST(close, wakes_every_waiter_whoever_calls_it) {
  for (int variant = 0; variant < 4; ++variant) {
    net::listener server = net::listener::bind(abstract_address()).value();
    net::udp_socket datagrams = net::udp_socket::bind(any_loopback_port).value();
    connection link = connect_through(server);
    fill(link.near);
    const std::function<std::error_code()> waits[] = {
        [&] { return link.near.receive().error(); },
        [&] { return link.near.write_all("x", 1h).error(); },
        [&] { return server.accept().error(); },
        [&] { return server.accept(1h).error(); },
        [&, bytes = std::array<char, 8>{}]() mutable { return datagrams.receive_from(bytes).error(); },
    };
    scope waiters;
    for (const auto& wait : waits)
      waiters.spawn(
          [&] { EXPECT_EQ(variant < 2 ? wait() : blocking(wait), errc::closed) << "number " << &wait - waits; });
    let_others_park();
    const auto close_all = [&] {
      const int handles[] = {link.near.native_handle(), server.native_handle(), datagrams.native_handle()};
      link.near.close();
      server.close();
      datagrams.close();
      // Kernel threads may open descriptors to wait with, and so reuse the numbers.
      for (const int handle : handles) EXPECT_TRUE(variant >= 2 || fcntl(handle, F_GETFD) == -1);
    };
    variant % 2 == 0 ? close_all() : blocking(close_all);
    waiters.join();
  }
}

// The kernel keeps a socket alive while an operation on it is pending, even with its descriptor closed.
THREAD_TEST(close, has_freed_the_address_when_it_returns) {
  const std::string address = abstract_address();
  for (int round = 0; round < 50; ++round) {
    result<net::listener> server = net::listener::bind(address);
    ASSERT_OK(server) << "in round " << round;
    thread<> acceptor = start({.worker = round}, [&] { EXPECT_FAILS(server->accept(), errc::closed); });
    sleep_for(random_delay(500us));
    server->close();
    EXPECT_OK(net::listener::bind(address)) << "in round " << round;
    acceptor.join();
  }
}

THREAD_TEST(close_stress, may_race_with_itself) {
  for (int round = 0; round < scaled(100); ++round) {
    connection link = connected_pair(abstract_address());
    in_parallel(4, [&](int index) {
      if (index == 0) {
        EXPECT_FAILS(link.far.receive(), errc::closed);
        return;
      }
      sleep_for(random_delay(50us));
      link.far.close();
      EXPECT_FALSE(link.far.is_open());
      char byte = 0;
      EXPECT_EQ(recv(link.near.native_handle(), &byte, 1, MSG_DONTWAIT), 0) << "close() returned too soon";
    });
  }
}

// A read into a stack buffer is ended from outside. A new connection then takes the descriptor's number, and bytes
// are sent to both. None of them may land in the old buffer, and the new connection must get all of its own.
void interrupt_a_read(net::listener& server, bool by_close, bool bytes_in_flight) {
  constexpr char untouched = '.';
  connection old = connect_through(server);
  const int number = old.far.native_handle();
  latch returned{1};
  latch successor_served{1};
  bool got_bytes = false;
  thread<> reader = start({.worker = random_below(8)}, [&] {
    std::array<char, 64> bytes{};
    const result<std::size_t> count = old.far.read(bytes);
    got_bytes = count.has_value();
    if (got_bytes) {
      EXPECT_TRUE(bytes_in_flight && *count == 1 && bytes[0] == 'x') << *count << " bytes: " << bytes.data();
    } else {
      EXPECT_FAILS(count, by_close ? errc::closed : errc::cancelled);
    }
    bytes.fill(untouched);
    returned.count_down();
    successor_served.wait();
    EXPECT_EQ(std::count(bytes.begin(), bytes.end(), untouched), std::ssize(bytes));
  });

  net::stream successor_near = net::stream::connect(address_of(server)).value();
  sleep_for(random_delay(200us));
  if (bytes_in_flight) send_behind_the_runtime(old.near);
  spin_for(random_delay(10us));
  if (!by_close) {
    reader.cancel();
    returned.wait();
    if (!bytes_in_flight) send_behind_the_runtime(old.near);
    if (!got_bytes) {
      EXPECT_EQ(read_exactly(old.far, 1), "x") << "the cancelled read took the byte";
    }
  }
  old.far.close();

  net::stream successor = server.accept().value();
  // A profiled worker that is only now starting opens descriptors of its own.
  if (!profiled()) {
    EXPECT_EQ(successor.native_handle(), number) << "the number was not free when close() returned";
  }
  EXPECT_OK(successor_near.write_all("new"));
  returned.wait();
  const std::error_code end = old.near.receive().error();
  EXPECT_TRUE(end == errc::closed || (bytes_in_flight && end == std::errc::connection_reset)) << end.message();
  old.near.write_all("late");
  EXPECT_OK(successor_near.write_all("er"));
  EXPECT_EQ(read_exactly(successor, 5), "newer");
  successor_served.count_down();
  reader.join();
}

void interrupt_reads(bool by_close) {
  for (const std::string& address : {std::string{any_loopback_port}, abstract_address()}) {
    net::listener server = net::listener::bind(address).value();
    for (int round = 0; round < scaled(100) && !testing::Test::HasFailure(); ++round)
      interrupt_a_read(server, by_close, round % 2 == 0);
  }
}

THREAD_TEST(close_stress, ends_a_read_for_good_before_the_number_is_reused) { interrupt_reads(true); }

THREAD_TEST(cancellation_stress, ends_a_read_for_good_before_the_number_is_reused) { interrupt_reads(false); }

THREAD_TEST(close_stress, lets_no_write_stray_into_the_socket_that_reuses_the_number) {
  net::listener server = net::listener::bind(abstract_address()).value();
  for (int round = 0; round < scaled(100); ++round) {
    connection old = connect_through(server);
    net::stream successor_near = net::stream::connect(address_of(server)).value();
    thread<> writer = start({.worker = round}, [&] {
      result<void> written;
      while (written) written = old.far.write_all("secret");
      EXPECT_FAILS(written, errc::closed);
    });
    sleep_for(random_delay(200us));
    old.far.close();
    net::stream successor = server.accept().value();
    writer.join();
    successor.close();
    ASSERT_EQ(read_to_end(successor_near), "");
  }
}

THREAD_TEST(cancellation_stress, of_an_accept_loses_no_connection) {
  net::listener server = net::listener::bind(abstract_address()).value();
  for (int round = 0; round < scaled(200); ++round) {
    thread<bool> acceptor = spawn({.worker = round}, [&] { return server.accept().has_value(); });
    sleep_for(random_delay(100us));
    const net::stream client = net::stream::connect(address_of(server)).value();
    spin_for(random_delay(20us));
    acceptor.cancel();
    const bool accepted = acceptor.join();
    ASSERT_NE(server.accept(0s).has_value(), accepted);
  }
}

}  // namespace
}  // namespace ldb::test
