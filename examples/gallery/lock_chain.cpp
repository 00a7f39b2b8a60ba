// Requests wait for "accounts". Its holder waits for "ledger", which archive_ledger() holds while it sleeps.
// Decoy: "metrics" is held longer and waited for far more, but by no request.
#include <mutex>

#include "gallery.hpp"

ldb::mutex accounts{"accounts"};
ldb::mutex ledger{"ledger"};
ldb::mutex metrics{"metrics"};

[[gnu::noinline]] void archive_ledger() {
  const std::lock_guard lock{ledger};
  ldb::sleep_for(40ms);
}

[[gnu::noinline]] void post_interest() {
  const std::lock_guard outer{accounts};
  const std::lock_guard inner{ledger};
}

[[gnu::noinline]] void publish_metrics() {
  const std::lock_guard lock{metrics};
  ldb::sleep_for(50ms);
}

int main() {
  return gallery::play({
      .set_up =
          [] {
            gallery::every(150ms, "archiver", archive_ledger);
            gallery::every(2ms, "interest", post_interest);
            for (int count = 0; count < 20; ++count) gallery::every(1ms, "metrics", publish_metrics);
          },
      .handle = [](unsigned) { const std::lock_guard lock{accounts}; },
  });
}
