// Requests share two connections to a database. Now and then build_report() takes both, for an offloaded call.
// Decoy: back_up() waits longer in ldb::blocking(), but holds no connection.
#include <thread>

#include "gallery.hpp"

ldb::semaphore connections{2};

[[gnu::noinline]] void build_report() {
  connections.acquire();
  connections.acquire();
  ldb::blocking([] { std::this_thread::sleep_for(50ms); });
  connections.release(2);
}

[[gnu::noinline]] void back_up() {
  ldb::blocking([] { std::this_thread::sleep_for(200ms); });
}

[[gnu::noinline]] void look_up(unsigned) {
  connections.acquire();
  ldb::sleep_for(1ms);
  connections.release();
}

int main() {
  return gallery::play({
      .set_up =
          [] {
            gallery::every(250ms, "reporter", build_report);
            gallery::every(1ms, "backup", back_up);
          },
      .handle = look_up,
  });
}
