#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <vector>

#include "tests/runtime/sockets.hpp"

namespace ldb::test {
namespace {

void expect_conversation(net::listener& server, const std::string& address) {
  thread<> greeter = start([&] {
    net::stream client = server.accept().value();
    EXPECT_OK(client.write_all("hello " + read_to_end(client)));
  });
  net::stream client = net::stream::connect(address).value();
  EXPECT_TRUE(client.write_all("there") && client.shutdown_write());
  EXPECT_EQ(read_to_end(client), "hello there");
  greeter.join();
}

void expect_to_serve(const std::string& host) {
  net::listener server = net::listener::bind(host + ":0").value();
  ASSERT_NE(server.port(), 0);
  expect_conversation(server, host + ":" + std::to_string(server.port()));
}

// A socket that holds an address, so that no other program can, but does not listen.
owned_descriptor bound_socket(const net::address& where) {
  owned_descriptor bound{socket(where.family(), SOCK_STREAM, 0)};
  EXPECT_EQ(bind(bound.get(), where.native(), where.native_size()), 0);
  return bound;
}

class socket_file {
 public:
  socket_file() { EXPECT_NE(mkdtemp(folder_.data()), nullptr); }
  ~socket_file() {
    unlink(path().c_str());
    rmdir(folder_.c_str());
  }

  std::string path() const { return folder_ + "/s"; }
  std::string address() const { return "unix:" + path(); }
  bool exists() const { return access(path().c_str(), F_OK) == 0; }

 private:
  std::string folder_ = testing::TempDir() + "ldb-XXXXXX";
};

THREAD_TEST(listener, serves_ipv4) { expect_to_serve("127.0.0.1"); }

THREAD_TEST(listener, serves_ipv6) {
  if (!machine_has_ipv6()) GTEST_SKIP() << "this machine has no IPv6 loopback address";
  expect_to_serve("[::1]");
}

THREAD_TEST(listener, serves_a_host_name) { expect_to_serve("localhost"); }

THREAD_TEST(listener, serves_an_abstract_unix_socket) {
  const std::string address = abstract_address();
  net::listener server = net::listener::bind(address).value();
  EXPECT_EQ(server.port(), 0);
  EXPECT_EQ(address_of(server), address);
  expect_conversation(server, address);
}

THREAD_TEST(listener, serves_kernel_threads) {
  net::listener server = net::listener::bind(any_loopback_port).value();
  kernel_thread{[&] { EXPECT_FAILS(server.accept(moment), errc::timed_out); }}.join();
  kernel_thread{[&] { expect_conversation(server, address_of(server)); }}.join();
}

THREAD_TEST(listener, removes_its_socket_file_at_close) {
  const socket_file file;
  net::listener server = net::listener::bind(file.address()).value();
  expect_conversation(server, file.address());
  EXPECT_TRUE(file.exists());
  server.close();
  EXPECT_FALSE(file.exists());
  EXPECT_FAILS(net::stream::connect(file.address()), std::errc::no_such_file_or_directory);

  const net::listener successor = net::listener::bind(file.address()).value();
  server = {};
  EXPECT_TRUE(file.exists()) << "the old listener removed its successor's file";
}

THREAD_TEST(listener, replaces_a_dead_socket_file_but_not_a_live_one) {
  const socket_file file;
  bound_socket(net::address::resolve(file.address())->front()).close();
  ASSERT_TRUE(file.exists());
  const net::listener server = net::listener::bind(file.address()).value();
  EXPECT_FAILS(net::listener::bind(file.address()), std::errc::address_in_use);
  EXPECT_OK(net::stream::connect(file.address()));
}

THREAD_TEST(listener, leaves_an_ordinary_file_alone) {
  const socket_file file;
  owned_descriptor{creat(file.path().c_str(), 0600)}.close();
  EXPECT_FAILS(net::listener::bind(file.address()), std::errc::address_in_use);
  EXPECT_TRUE(file.exists());
}

THREAD_TEST(listener, refuses_a_port_in_use_but_takes_one_that_was_just_closed) {
  net::listener server = net::listener::bind(any_loopback_port).value();
  const std::string address = address_of(server);
  EXPECT_FAILS(net::listener::bind(address), std::errc::address_in_use);
  connection link = connect_through(server);
  link.far.close();  // the side that closes first lingers
  server.close();
  EXPECT_OK(net::listener::bind(address));
}

THREAD_TEST(listener, rides_out_connections_that_died_in_the_queue) {
  net::listener server = net::listener::bind(any_loopback_port).value();
  for (int count = 0; count < 5; ++count) {
    net::stream doomed = net::stream::connect(address_of(server)).value();
    reset(doomed);
  }
  net::stream alive = net::stream::connect(address_of(server)).value();
  EXPECT_OK(alive.write_all("alive"));
  // Linux hands out a connection that was reset, and reports the reset at its first read.
  for (bool found = false; !found;) {
    result<net::stream> client = server.accept();
    ASSERT_OK(client);
    found = client->receive().has_value();
  }
}

THREAD_TEST(connect, reports_a_refusal) {
  const owned_descriptor deaf = bound_socket(net::address::resolve(any_loopback_port)->front());
  sockaddr_storage native{};
  socklen_t size = sizeof native;
  ASSERT_EQ(getsockname(deaf.get(), reinterpret_cast<sockaddr*>(&native), &size), 0);
  const std::string address = net::address{reinterpret_cast<sockaddr*>(&native), size}.to_string();
  in_mixed_parallel(3, [&](int) { EXPECT_FAILS(net::stream::connect(address), std::errc::connection_refused); });
  EXPECT_FAILS(net::stream::connect(abstract_address()), std::errc::connection_refused);
}

THREAD_TEST(connect, tries_each_address_of_a_host) {
  const std::vector<net::address> hosts = net::address::resolve("localhost:0").value();
  if (hosts.size() < 2 || !machine_has_ipv6()) GTEST_SKIP() << "localhost has one usable address here";
  net::listener server = net::listener::bind(hosts[1].to_string()).value();
  const std::string address = "localhost:" + std::to_string(server.port());
  const owned_descriptor deaf = bound_socket(net::address::resolve(address)->front());
  ASSERT_FALSE(testing::Test::HasFailure());
  expect_conversation(server, address);
}

THREAD_TEST(connect, waits_while_the_backlog_is_full) {
  for (const std::string& address : {std::string{any_loopback_port}, abstract_address()}) {
    net::listener server = net::listener::bind(address).value();
    ASSERT_EQ(listen(server.native_handle(), 0), 0);
    const net::stream queued = net::stream::connect(address_of(server)).value();
    EXPECT_OK(io::wait(server.native_handle(), io::readable));
    EXPECT_FAILS(net::stream::connect(address_of(server), moment), errc::timed_out) << address;

    thread<> cancelled = start([&] { EXPECT_FAILS(net::stream::connect(address_of(server)), errc::cancelled); });
    let_others_park();
    cancelled.cancel();
    cancelled.join();
    if (address == any_loopback_port) continue;  // TCP would try again only after a second

    thread<> patient = start([&] { EXPECT_OK(net::stream::connect(address)); });
    let_others_park();
    EXPECT_OK(server.accept());
    patient.join();
  }
}

THREAD_TEST(listener_stress, gives_each_connection_to_one_of_many_acceptors) {
  net::listener server = net::listener::bind(any_loopback_port).value();
  const std::string address = address_of(server);
  std::atomic<int> accepted{0};
  thread<> acceptors = start([&] {
    in_mixed_parallel(6, [&](int index) {
      for (;;) {
        result<net::stream> client = server.accept(index % 2 == 0 ? forever : deadline{random_delay(1ms)});
        if (client == errc::timed_out) continue;
        if (client == errc::closed) return;
        ASSERT_OK(client);
        ++accepted;
        EXPECT_OK(client->write_all("x"));
      }
    });
  });
  in_parallel(4, [&](int) {
    for (int round = 0; round < scaled(50); ++round) {
      net::stream client = net::stream::connect(address).value();
      EXPECT_EQ(read_to_end(client), "x");
    }
  });
  server.close();
  acceptors.join();
  EXPECT_EQ(accepted, 4 * scaled(50));
}

// Each acceptor takes one connection and leaves, so a burst has to wake them all.
THREAD_TEST(listener_stress, wakes_an_acceptor_for_each_connection_of_a_burst) {
  constexpr int burst = 5;
  net::listener server = net::listener::bind(abstract_address()).value();
  for (int round = 0; round < scaled(30); ++round) {
    thread<> acceptors = start([&] { in_parallel(burst, [&](int) { EXPECT_OK(server.accept()); }); });
    sleep_for(random_delay(1ms));
    net::stream clients[burst];
    for (net::stream& client : clients) client = net::stream::connect(address_of(server)).value();
    acceptors.join();
  }
}

PROCESS_TEST(listener, names_the_descriptor_limit_once_and_recovers) {
  run_checked({}, [] {
    const captured_stderr messages;
    net::listener server = net::listener::bind(any_loopback_port).value();
    const std::string address = address_of(server);
    connection established = connect_through(server);
    net::stream waiting[3];
    for (net::stream& client : waiting) client = net::stream::connect(address).value();

    rlimit limit{};
    ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
    limit.rlim_cur = open_descriptors() + 16;
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
    std::vector<owned_descriptor> ballast;
    do {
      ballast.emplace_back(dup(STDOUT_FILENO));
    } while (ballast.back().get() >= 0);

    EXPECT_FAILS(net::stream::connect(address), std::errc::too_many_files_open);
    EXPECT_FAILS(server.accept(10ms), errc::timed_out);
    thread<> cancelled = start([&] { EXPECT_FAILS(server.accept(), errc::cancelled); });
    thread<> acceptor = start([&] {
      for (std::size_t count = 0; count < std::size(waiting); ++count) EXPECT_OK(server.accept());
    });
    const std::clock_t cpu_before = std::clock();
    sleep_for(100ms);
    EXPECT_LT(std::clock() - cpu_before, CLOCKS_PER_SEC / 20) << "something spins";
    cancelled.cancel();
    cancelled.join();
    EXPECT_OK(established.near.write_all("x"));
    EXPECT_EQ(read_exactly(established.far, 1), "x");

    ballast.clear();
    acceptor.join();
    EXPECT_EQ(occurrences(messages.text(), "RLIMIT_NOFILE"), 1) << messages.text();
  });
}

}  // namespace
}  // namespace ldb::test
