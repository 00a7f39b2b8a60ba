// Requests come a quarter faster than the one worker can serve them. No function is at fault.
// Decoy: sweep() holds a lock that requests use, and keeps the worker, ten times as long as a request does.
#include <mutex>

#include "gallery.hpp"

ldb::mutex sessions{"sessions"};

[[gnu::noinline]] void render_page() {
  const std::lock_guard lock{sessions};
  for (const auto until = gallery::clock::now() + 1ms; gallery::clock::now() < until;) continue;
}

[[gnu::noinline]] void sweep() {
  const std::lock_guard lock{sessions};
  for (const auto until = gallery::clock::now() + 10ms; gallery::clock::now() < until;) continue;
}

int main() {
  return gallery::play({
      .requests_a_second = 1250,
      .set_up = [] { gallery::every(300ms, "sweeper", sweep); },
      .handle = [](unsigned) { render_page(); },
  });
}
