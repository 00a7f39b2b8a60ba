#include "gallery.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <system_error>
#include <thread>
#include <vector>

namespace gallery {
namespace {

constexpr unsigned connections = 128;
constexpr auto run_time = 1500ms;

int checked(long result, const char* what) {
  if (result < 0) throw std::system_error{errno, std::generic_category(), what};
  return static_cast<int>(result);
}

sockaddr_in on_loopback(std::uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
}

void serve(const scene& wanted, ldb::net::stream client) {
  static std::atomic<unsigned> served;
  while (const auto bytes = client.receive())
    for (std::size_t left = std::string_view{*bytes}.size(); left > 0; --left) {
      const ldb::request request{"work"};
      wanted.handle(served++);
    }
}

void run_server(const scene& wanted, int port_pipe) {
  auto listener = ldb::net::listener::bind("127.0.0.1:0").value();
  wanted.set_up();
  const std::uint16_t port = listener.port();
  checked(write(port_pipe, &port, sizeof port), "cannot tell the client the port");
  ldb::scope clients;
  for (unsigned count = 0; count < connections; ++count)
    clients.spawn({.name = "client"}, serve, std::cref(wanted), listener.accept().value());
}

void run_client(const scene& wanted, std::uint16_t port, int server) {
  const sockaddr_in address = on_loopback(port);
  std::vector<int> sockets(connections);
  for (int& each : sockets) {
    each = checked(socket(AF_INET, SOCK_STREAM, 0), "cannot make a socket");
    const int on = 1;
    setsockopt(each, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    checked(connect(each, reinterpret_cast<const sockaddr*>(&address), sizeof address), "cannot connect");
  }
  const clock::time_point start = clock::now() + 50ms;
  const auto interval = std::chrono::nanoseconds{1s} / wanted.requests_a_second;
  for (unsigned number = 0; number * interval < run_time; ++number) {
    std::this_thread::sleep_until(start + number * interval);
    wanted.before_sending(number, server);
    checked(send(sockets[number % connections], "?", 1, MSG_NOSIGNAL), "cannot send");
  }
  for (const int each : sockets) close(each);
}

}  // namespace

int play(const scene& wanted) try {
  std::array<int, 2> port_pipe{};
  checked(pipe(port_pipe.data()), "cannot make a pipe");
  const int server = checked(fork(), "cannot start the server");
  if (server == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    ldb::run({.workers = wanted.workers}, [&] { run_server(wanted, port_pipe[1]); });
    return 0;
  }
  close(port_pipe[1]);
  if (std::uint16_t port = 0; read(port_pipe[0], &port, sizeof port) == sizeof port) run_client(wanted, port, server);
  int status = 0;
  checked(waitpid(server, &status, 0), "cannot wait for the server");
  return status == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "gallery: %s\n", error.what());
  return 1;
}

void every(std::chrono::microseconds pause, const char* name, void (*work)()) {
  ldb::spawn({.name = name}, [=] {
    while (ldb::sleep_for(pause)) work();
  });
}

std::string start_downstream() {
  const int listener = checked(socket(AF_INET, SOCK_STREAM, 0), "cannot make a socket");
  sockaddr_in address = on_loopback(0);
  socklen_t size = sizeof address;
  checked(bind(listener, reinterpret_cast<const sockaddr*>(&address), size), "cannot bind");
  checked(listen(listener, SOMAXCONN), "cannot listen");
  checked(getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size), "cannot learn the port");

  const auto answer = [](int caller) {
    for (char delay = 0; read(caller, &delay, 1) == 1;) {
      std::this_thread::sleep_for(std::chrono::milliseconds{delay});
      send(caller, &delay, 1, MSG_NOSIGNAL);
    }
    close(caller);
  };
  std::thread{[=] {
    for (int caller = 0; (caller = accept(listener, nullptr, nullptr)) >= 0;) std::thread{answer, caller}.detach();
  }}.detach();
  return "127.0.0.1:" + std::to_string(ntohs(address.sin_port));
}

}  // namespace gallery
