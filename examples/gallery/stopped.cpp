// The process is stopped three times, for 100 ms each.
// Decoy: refresh_cache() is nearly always running when that happens, so by the clock it makes the longest calls.
#include <csignal>

#include "gallery.hpp"

[[gnu::noinline]] void refresh_cache() {
  for (const auto until = gallery::clock::now() + 200us; gallery::clock::now() < until;) continue;
}

int main() {
  return gallery::play({
      .set_up = [] { gallery::every(10us, "refresher", refresh_cache); },
      .handle = [](unsigned) {},
      .before_sending =
          [](unsigned number, int server) {
            if (number % 250 == 100) kill(server, SIGSTOP);
            if (number % 250 == 150) kill(server, SIGCONT);
          },
  });
}
