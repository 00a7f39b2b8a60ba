// One request in twenty waits 80 ms for another server, in query_inventory().
// Decoy: every request waits 5 ms for that server in check_session(), which is more in all.
#include <array>

#include "gallery.hpp"

std::string downstream;

[[gnu::noinline]] void check_session(ldb::net::stream& server) {
  std::array<char, 1> delay{5};
  server.write_all({delay.data(), 1}).value();
  server.read(delay).value();
}

[[gnu::noinline]] void query_inventory(ldb::net::stream& server, bool is_cached) {
  std::array<char, 1> delay{is_cached ? '\0' : '\x50'};
  server.write_all({delay.data(), 1}).value();
  server.read(delay).value();
}

int main() {
  return gallery::play({
      .requests_a_second = 200,
      .set_up = [] { downstream = gallery::start_downstream(); },
      .handle =
          [](unsigned number) {
            auto server = ldb::net::stream::connect(downstream).value();
            check_session(server);
            query_inventory(server, number % 20 != 0);
          },
  });
}
