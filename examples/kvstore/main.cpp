// The server around the store: a thread for each connection, written with plain blocking calls.
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <iostream>
#include <ldb/ldb.hpp>
#include <stdexcept>
#include <system_error>

#include "kvstore.hpp"

using namespace std::chrono_literals;

namespace {

constexpr std::size_t max_unsent_bytes = 64 << 10;
constexpr auto linger_time = 5s;

// Closing a socket with unread bytes resets the connection, and the client would lose the error. So read on.
void refuse(ldb::net::stream& client, std::string_view why, std::string& replies) {
  const ldb::deadline give_up = linger_time;
  resp::add_error(replies, "Protocol error: " + std::string{why});
  if (!client.write_all(replies, give_up) || !client.shutdown_write()) return;
  while (!give_up.expired() && client.receive(give_up)) {
  }
}

void serve(ldb::net::stream client) {
  resp::parser parser;
  while (const auto received = client.receive()) {
    std::string_view bytes = *received;
    std::string replies;  // pipelined commands share one write
    while (auto command = parser.next(bytes)) {
      request_handler(*command, replies);
      if (replies.size() < max_unsent_bytes) continue;
      if (!client.write_all(replies)) return;
      replies.clear();
    }
    if (!parser.error().empty()) return refuse(client, parser.error(), replies);
    if (!replies.empty() && !client.write_all(replies)) return;
  }
}

void accept_clients(ldb::net::listener listener) {
  while (auto client = listener.accept()) {
    try {
      ldb::spawn({.name = "client"}, serve, std::move(*client));
    } catch (const std::system_error& error) {
      std::cerr << "kvstore: turned a client away: " << error.what() << '\n';
    }
  }
}

// By default a temporary file without a name, so that even a killed server leaves nothing behind.
std::string choose_snapshot_path(const options& chosen) {
  if (chosen.snapshot == snapshot_mode::off) return {};
  if (!chosen.snapshot_file.empty()) {
    if (std::ofstream{chosen.snapshot_file, std::ios::app}) return chosen.snapshot_file;
    throw std::system_error{errno, std::generic_category(), "cannot write to " + chosen.snapshot_file};
  }
  if (std::FILE* file = std::tmpfile()) return "/proc/self/fd/" + std::to_string(fileno(file));
  throw std::system_error{errno, std::generic_category(), "cannot make a temporary file (see --snapshot-file)"};
}

void run_server(options chosen) {
  auto listener = ldb::net::listener::bind(chosen.address());
  if (!listener) {
    throw std::runtime_error{"cannot listen on " + chosen.address() + ": " + listener.error().message() +
                             ". Choose another --port or --bind; --port 0 takes any free port."};
  }
  const std::string snapshot_path = choose_snapshot_path(chosen);
  preload(chosen.keys);

  // Take the signals over first: whoever reads the next line may send one at once.
  if (ldb::wait_signal({SIGINT, SIGTERM}, 0s)) return;
  chosen.port = listener->port();
  std::cout << "kvstore: listening on " << chosen.address() << '\n' << std::flush;

  ldb::scope threads;
  threads.spawn({.name = "snapshotter"}, background_thread, chosen.snapshot, snapshot_path);
  threads.spawn({.name = "acceptor"}, accept_clients, std::move(*listener));
  ldb::wait_signal({SIGINT, SIGTERM}).value();
  threads.cancel();  // the scope waits for these two, then ldb::run() cancels the clients
}

}  // namespace

int main(int count, char** arguments) {
  try {
    const options chosen = parse_options(count, arguments);
    if (chosen.help) {
      std::cout << usage;
    } else {
      ldb::run([&] { run_server(chosen); });
    }
    return 0;
  } catch (const std::invalid_argument& error) {
    std::cerr << "kvstore: " << error.what() << ". See kvstore --help.\n";
    return 2;
  } catch (const std::exception& error) {
    std::cerr << "kvstore: " << error.what() << '\n';
    return 1;
  }
}
