#include "tests/runtime/sockets.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

namespace ldb::test {

std::string address_of(const net::listener& server) { return server.local_address().value().to_string(); }

connection connect_through(net::listener& server) {
  net::stream near = net::stream::connect(address_of(server)).value();
  return {std::move(near), server.accept().value()};
}

connection connected_pair(std::string_view address) {
  net::listener server = net::listener::bind(address).value();
  return connect_through(server);
}

pipe_ends make_pipe() {
  int ends[2];
  if (pipe2(ends, O_NONBLOCK | O_CLOEXEC) != 0) throw std::system_error{errno, std::generic_category(), "pipe2"};
  return {owned_descriptor{ends[0]}, owned_descriptor{ends[1]}};
}

std::string abstract_address() {
  static std::atomic<int> serial{0};
  return "unix:@ldb-test-" + std::to_string(getpid()) + "-" + std::to_string(serial++);
}

bool machine_has_ipv6() {
  const owned_descriptor probe{socket(AF_INET6, SOCK_STREAM, 0)};
  sockaddr_in6 loopback{};
  loopback.sin6_family = AF_INET6;
  loopback.sin6_addr = in6addr_loopback;
  return probe.get() >= 0 && bind(probe.get(), reinterpret_cast<const sockaddr*>(&loopback), sizeof loopback) == 0;
}

std::string pattern(std::size_t size) {
  std::string bytes(size, '\0');
  char* const first = bytes.data();
  for (std::size_t at = 0; at < size; ++at) first[at] = static_cast<char>(at ^ (at >> 8) ^ (at >> 16));
  return bytes;
}

std::string read_exactly(net::stream& from, std::size_t size) {
  std::string bytes(size, '\0');
  for (std::size_t done = 0; done < size;) {
    const std::size_t count = from.read(std::span{bytes}.subspan(done)).value();
    if (count == 0) return bytes.substr(0, done);
    done += count;
  }
  return bytes;
}

std::string read_to_end(net::stream& from) {
  std::string bytes;
  for (;;) {
    const result<net::buffer> part = from.receive();
    if (!part) {
      EXPECT_FAILS(part, errc::closed);
      return bytes;
    }
    bytes += part->view();
  }
}

void make_busy(connection& link) {
  for (int round = 0; round < 8; ++round) {
    EXPECT_OK(link.near.write_all("b"));
    EXPECT_EQ(read_exactly(link.far, 1), "b");
  }
  EXPECT_FAILS(link.far.receive(moment), errc::timed_out);
}

void shrink_buffers(const connection& link) {
  // Below the loopback interface's 64 KiB segment, TCP would crawl from one window probe to the next.
  const int bytes = 128 << 10;
  for (const int handle : {link.near.native_handle(), link.far.native_handle()})
    for (const int option : {SO_SNDBUF, SO_RCVBUF})
      EXPECT_EQ(setsockopt(handle, SOL_SOCKET, option, &bytes, sizeof bytes), 0);
}

std::size_t fill(net::stream& to) {
  const std::string block(64 << 10, 'f');
  for (std::size_t total = 0;;) {
    const result<std::size_t> written = to.write(block, moment);
    if (!written) {
      EXPECT_FAILS(written, errc::timed_out);
      return total;
    }
    total += *written;
  }
}

void send_behind_the_runtime(const net::stream& to) { EXPECT_EQ(send(to.native_handle(), "x", 1, MSG_NOSIGNAL), 1); }

void reset(net::stream& victim) {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  EXPECT_EQ(setsockopt(victim.native_handle(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once), 0);
  victim.close();
}

}  // namespace ldb::test
