#include "profiler/recorder/arrival_watch.hpp"

#include <gtest/gtest.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

namespace ldb::detail {
namespace {

struct socket_pair {
  socket_pair() {
    std::array<int, 2> ends{};
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
    served = unique_fd{ends[0]};
    peer = unique_fd{ends[1]};
  }

  void send() const { EXPECT_EQ(write(peer.get(), "x", 1), 1); }

  unique_fd served;
  unique_fd peer;
};

class watched_arrival : public testing::Test {
 protected:
  watched_arrival() { watch.add(client.served.get()); }

  std::uint64_t next_read() { return watch.note_read(client.served.get(), clock.after()); }

  const tick_clock clock;
  arrival_watch watch{clock};
  socket_pair client;
};

TEST_F(watched_arrival, is_that_of_the_first_bytes_and_serves_one_read) {
  const std::uint64_t sent = clock.before();
  client.send();
  watch.look();
  const std::uint64_t looked = clock.after();
  client.send();
  watch.look();
  const std::uint64_t first = next_read();
  EXPECT_GE(first, sent);
  EXPECT_LE(first, looked + 1);
  EXPECT_EQ(next_read(), 0U);
}

TEST_F(watched_arrival, is_unknown_without_a_look_or_without_bytes) {
  watch.look();
  client.send();
  EXPECT_EQ(next_read(), 0U);
}

TEST_F(watched_arrival, is_not_taken_from_a_closed_socket_that_lives_on_elsewhere) {
  const unique_fd in_a_child{dup(client.served.get())};
  const socket_pair next;
  watch.remove(client.served.get());
  ASSERT_EQ(dup2(next.served.get(), client.served.get()), client.served.get());
  watch.add(client.served.get());
  client.send();
  watch.look();
  EXPECT_EQ(next_read(), 0U);
}

}  // namespace
}  // namespace ldb::detail
