#include <string>

#include "tests/runtime/sockets.hpp"

namespace ldb::test {
namespace {

using net::udp_socket;

net::address where(const udp_socket& socket) { return socket.local_address().value(); }

std::string next_text(udp_socket& socket) {
  char bytes[64];
  return {bytes, socket.receive_from(bytes).value().size};
}

void expect_round_trip(std::string_view address) {
  udp_socket server = udp_socket::bind(address).value();
  udp_socket client = udp_socket::connect(where(server).to_string()).value();
  thread<> answerer = start([&] {
    char bytes[8];
    const net::datagram got = server.receive_from(bytes).value();
    EXPECT_EQ(std::string_view(bytes, got.size), "ping");
    EXPECT_FALSE(got.truncated);
    EXPECT_TRUE(got.from == where(client)) << got.from.to_string();
    EXPECT_OK(server.send_to("pong", got.from));
  });
  let_others_park();
  EXPECT_OK(client.send("ping"));
  EXPECT_EQ(next_text(client), "pong");
  answerer.join();
}

THREAD_TEST(udp_socket, answers_over_ipv4) {
  in_mixed_parallel(3, [](int) { expect_round_trip(any_loopback_port); });
}

THREAD_TEST(udp_socket, answers_over_ipv6) {
  if (!machine_has_ipv6()) GTEST_SKIP() << "this machine has no IPv6 loopback address";
  expect_round_trip("[::1]:0");
}

THREAD_TEST(udp_socket, keeps_datagrams_apart_and_says_when_one_did_not_fit) {
  udp_socket socket = udp_socket::bind(any_loopback_port).value();
  char bytes[4];
  EXPECT_FAILS(socket.receive_from(bytes, moment), errc::timed_out);
  for (const char* text : {"too long", "", "fits", "a", "b"}) EXPECT_OK(socket.send_to(text, where(socket)));
  for (const std::string_view stored : {"too ", "", "fits", "a", "b"}) {
    const net::datagram got = socket.receive_from(bytes).value();
    EXPECT_EQ(std::string_view(bytes, got.size), stored);
    EXPECT_EQ(got.truncated, stored == "too ");
  }
}

THREAD_TEST(udp_socket, that_is_connected_hears_only_its_peer) {
  udp_socket peer = udp_socket::bind(any_loopback_port).value();
  udp_socket stranger = udp_socket::bind(any_loopback_port).value();
  udp_socket client = udp_socket::connect(where(peer).to_string()).value();
  EXPECT_OK(stranger.send_to("stranger", where(client)));
  EXPECT_OK(peer.send_to("peer", where(client)));
  EXPECT_EQ(next_text(client), "peer");
}

THREAD_TEST(udp_socket, reports_what_the_kernel_refuses) {
  udp_socket socket = udp_socket::bind(any_loopback_port).value();
  EXPECT_FAILS(socket.send("to nobody"), std::errc::destination_address_required);
  EXPECT_FAILS(socket.send_to(std::string(70'000, 'x'), where(socket)), std::errc::message_size);
  EXPECT_FAILS(udp_socket::bind(where(socket).to_string()), std::errc::address_in_use);
}

THREAD_TEST(udp_socket, wakes_a_receiver_with_an_error) {
  // A socket that is connected elsewhere holds the port, yet to everyone else it looks closed.
  const udp_socket elsewhere = udp_socket::bind(any_loopback_port).value();
  const udp_socket deaf = udp_socket::connect(where(elsewhere).to_string()).value();
  udp_socket client = udp_socket::connect(where(deaf).to_string()).value();
  thread<> receiver = start([&] {
    char bytes[8];
    EXPECT_FAILS(client.receive_from(bytes), std::errc::connection_refused);
  });
  let_others_park();
  EXPECT_OK(client.send("anyone?"));
  receiver.join();
}

THREAD_TEST(udp_socket_stress, answers_many_clients) {
  udp_socket server = udp_socket::bind(any_loopback_port).value();
  thread<> echo = start([&] {
    char bytes[64];
    while (const result<net::datagram> got = server.receive_from(bytes)) server.send_to({bytes, got->size}, got->from);
  });
  in_mixed_parallel(9, [&](int index) {
    udp_socket client = udp_socket::connect(where(server).to_string()).value();
    for (int round = 0; round < scaled(100); ++round) {
      const std::string text = std::to_string(index) + "/" + std::to_string(round);
      ASSERT_OK(client.send(text));
      ASSERT_EQ(next_text(client), text);
    }
  });
  server.close();
  echo.join();
}

}  // namespace
}  // namespace ldb::test
