// A thread for each connection, as a user would write it.
#include <ldb/ldb.hpp>

#include "bench/servers/protocol.hpp"

namespace {

void serve(ldb::net::stream client, bool echoes) {
  bench::http_requests requests;
  std::string answers;
  while (const auto bytes = client.receive()) {
    answers.clear();
    if (!echoes) requests.append_answers(answers, *bytes);
    if (!client.write_all(echoes ? std::string_view{*bytes} : answers)) return;
  }
}

}  // namespace

int main(int count, char** arguments) {
  const bool echoes = bench::read_protocol(count, arguments);
  ldb::run([&] {
    ldb::net::listener listener = ldb::net::listener::bind("127.0.0.1:0").value();
    bench::announce_port(listener.port());
    while (auto client = listener.accept()) ldb::spawn(serve, std::move(*client), echoes);
  });
}
