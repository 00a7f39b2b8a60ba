// Sockets for the tests. Each of them is on the loopback interface or a Unix socket, and both its ends are ours.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "tests/runtime/harness.hpp"

namespace ldb::test {

inline constexpr std::string_view any_loopback_port = "127.0.0.1:0";

struct connection {
  net::stream near;  // connected
  net::stream far;   // accepted
};

struct pipe_ends {
  owned_descriptor reader;
  owned_descriptor writer;
};

std::string address_of(const net::listener& server);
connection connect_through(net::listener& server);
connection connected_pair(std::string_view address = any_loopback_port);
pipe_ends make_pipe();

// A Unix address that no other process uses.
std::string abstract_address();

bool machine_has_ipv6();

// Bytes in which a lost, doubled or misplaced stretch shows.
std::string pattern(std::size_t size);

std::string read_exactly(net::stream& from, std::size_t size);
std::string read_to_end(net::stream& from);

// Has the far end wait for more reads than io_uring serves on its ring.
void make_busy(connection& link);

// Makes the kernel's buffers small, so that a writer soon has to wait.
void shrink_buffers(const connection& link);

// Writes until the socket has taken nothing for a while, and gives the number of bytes.
std::size_t fill(net::stream& to);

// One byte by a bare system call, which gives the runtime no chance to run.
void send_behind_the_runtime(const net::stream& to);

// Closes with a TCP reset.
void reset(net::stream& victim);

}  // namespace ldb::test
