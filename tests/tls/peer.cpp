// One side of a TLS connection, for tls_test.py. It prints what happened.
//
//   peer serve CERTIFICATE [CLIENT_CA]        answers HTTP, and echoes anything else, until its input ends
//   peer fetch ADDRESS [NAME=VALUE]...        sends a GET; the names are ca, host, certificate, protocol and anyone
//   peer CASE CERTIFICATE CA                  both sides in one process
#include <unistd.h>

#include <array>
#include <cstdio>
#include <ldb/ldb.hpp>
#include <ldb/tls.hpp>
#include <map>
#include <string>
#include <vector>

using namespace std::chrono_literals;

namespace {

std::vector<std::string> words;

void say(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

template <typename Result>
std::string outcome(const Result& some) {
  return some ? "ok" : some.error().message();
}

// Up to the end of the stream, or a failure, which is then appended.
std::string read_rest(ldb::tls::stream& from) {
  std::string all;
  for (std::array<char, 5000> piece{};;) {
    const auto count = from.read(piece, 60s);
    if (!count) return all + "[" + count.error().message() + "]";
    if (*count == 0) return all;
    all.append(piece.data(), *count);
  }
}

void answer(ldb::net::stream socket, const ldb::tls::context& shared) {
  auto client = ldb::tls::stream::accept(std::move(socket), shared, 60s);
  if (!client) return say("refused: " + client.error().message());
  std::array<char, 5000> piece{};
  for (ldb::result<std::size_t> count; (count = client->read(piece)) && *count > 0;) {
    const std::string_view bytes{piece.data(), *count};
    if (bytes.starts_with("GET ")) {
      client->write_all("HTTP/1.0 200 OK\r\n\r\n" + client->protocol() + std::string(300'000, '.'));
      return;
    }
    if (bytes.starts_with("quit") || !client->write_all(bytes)) return;
  }
}

void serve() {
  const auto shared = ldb::tls::context::server(
      {.certificate_file = words[1], .client_ca_file = words.size() > 2 ? words[2] : "", .protocols = {"http/1.1"}});
  if (!shared) return say(outcome(shared));
  auto listener = ldb::net::listener::bind("127.0.0.1:0").value();
  say(std::to_string(listener.port()));
  ldb::spawn([shared = *shared, listener = std::move(listener)]() mutable {
    while (auto socket = listener.accept()) ldb::spawn(answer, std::move(*socket), shared);
  });
  ldb::blocking([] {
    for (char letter = 0; read(STDIN_FILENO, &letter, 1) > 0;) continue;
  });
}

ldb::result<ldb::tls::stream> connect_as_told() {
  if (words.size() == 2) return ldb::tls::stream::connect(words[1], 60s);
  std::map<std::string, std::string> told;
  for (const std::string& each : words) told[each.substr(0, each.find('='))] = each.substr(each.find('=') + 1);
  ldb::tls::client_options options{
      .ca_file = told["ca"], .certificate_file = told["certificate"], .trusts_anyone = told.contains("anyone")};
  if (told.contains("protocol")) options.protocols = {told["protocol"]};
  const auto shared = ldb::tls::context::client(options);
  if (!shared) return shared.error();
  if (!told.contains("host")) return ldb::tls::stream::connect(words[1], *shared, 60s);
  return ldb::tls::stream::connect(ldb::net::stream::connect(words[1]).value(), told["host"], *shared, 60s);
}

void fetch() {
  auto server = connect_as_told();
  if (!server) return say(outcome(server));
  server->write_all("GET / HTTP/1.0\r\n\r\n");
  say(read_rest(*server));
}

struct both_sides {
  both_sides() {
    auto listener = ldb::net::listener::bind("127.0.0.1:0").value();
    auto accepting = ldb::spawn([&] {
      auto socket = listener.accept().value();
      servers_socket = socket.native_handle();
      const auto shared = ldb::tls::context::server({.certificate_file = words[1]}).value();
      server = ldb::tls::stream::accept(std::move(socket), shared).value();
    });
    const auto shared = ldb::tls::context::client({.ca_file = words[2]}).value();
    client = ldb::tls::stream::connect("127.0.0.1:" + std::to_string(listener.port()), shared).value();
    accepting.join();
  }

  ldb::tls::stream client;
  ldb::tls::stream server;
  int servers_socket = -1;
};

std::string pattern(std::size_t size) {
  std::string bytes(size, '\0');
  for (std::size_t index = 0; index < size; ++index) bytes[index] = static_cast<char>(index % 251);
  return bytes;
}

// More than the sockets hold, in both directions at once.
void duplex() {
  both_sides pair;
  const std::string bytes = pattern(12 << 20);
  ldb::scope threads;
  for (ldb::tls::stream* const side : {&pair.client, &pair.server}) {
    threads.spawn([&, side] { side->write_all(bytes).and_then([&] { return side->shutdown_write(); }).value(); });
    threads.spawn([&, side] { say(read_rest(*side) == bytes ? "same" : "different"); });
  }
}

void deadlines() {
  both_sides pair;
  std::array<char, 16> piece{};
  say(pair.client.read(piece, 1ms) == ldb::errc::timed_out ? "read timed out" : "?");
  const std::string bytes = pattern(64 << 20);
  say(pair.server.write_all(bytes, 50ms) == ldb::errc::timed_out ? "write timed out" : "?");
  auto reader = ldb::spawn([&] { return read_rest(pair.client); });
  pair.server.write_all("end").value();
  pair.server.shutdown_write().value();
  const std::string got = reader.join();
  say(got.ends_with("end") && bytes.starts_with(got.substr(0, got.size() - 3)) ? "in order" : "garbled");
  say(outcome(pair.server.write_all("late")));
}

void endings() {
  both_sides cut;
  cut.server.write_all("half").value();
  shutdown(cut.servers_socket, SHUT_WR);
  say(read_rest(cut.client));

  both_sides upload;
  auto sink = ldb::spawn([&] { return ldb::sleep_for(50ms), read_rest(upload.server).size(); });
  upload.client.write_all(pattern(300'000)).value();
  upload.client.close();
  say(sink.join() >= 300'000 ? "whole" : "?");

  both_sides forged;
  const std::string record = std::string{"\x17\x03\x03\x00\x20", 5} + std::string(32, 'x');
  send(forged.servers_socket, record.data(), record.size(), 0);
  say(read_rest(forged.client));

  both_sides closed;
  auto reader = ldb::spawn([&] { return closed.client.read(std::span{words[0]}); });
  ldb::sleep_for(10ms);
  closed.client.close();
  say(reader.join() == ldb::errc::closed && closed.client.write_all("x") == ldb::errc::closed ? "closed" : "?");

  both_sides cancelled;
  reader = ldb::spawn([&] { return cancelled.client.read(std::span{words[0]}); });
  reader.cancel();
  say(reader.join() == ldb::errc::cancelled ? "cancelled" : "?");

  say(outcome(ldb::tls::stream::accept({}, ldb::tls::context::client({.ca_file = words[2]}).value())));
}

}  // namespace

int main(int count, char** arguments) {
  words.assign(arguments + 1, arguments + count);
  const std::map<std::string, void (*)()> cases{
      {"serve", serve}, {"fetch", fetch}, {"duplex", duplex}, {"deadlines", deadlines}, {"endings", endings}};
  ldb::run(cases.at(words.at(0)));
}
