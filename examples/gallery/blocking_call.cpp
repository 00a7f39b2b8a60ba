// check_licence() blocks in libc, and its worker with it.
// Decoy: fetch_updates() blocks five times as long, but through ldb::blocking().
#include <poll.h>

#include <cstdlib>

#include "gallery.hpp"

[[gnu::noinline]] void check_licence() {
  if (poll(nullptr, 0, 40) != 0) std::abort();  // profiling must not cut it short
}

[[gnu::noinline]] void fetch_updates() {
  ldb::blocking([] { poll(nullptr, 0, 200); });
}

int main() {
  return gallery::play({
      .set_up =
          [] {
            gallery::every(200ms, "licence", check_licence);
            gallery::every(1ms, "updater", fetch_updates);
          },
      .handle = [](unsigned) {},
  });
}
