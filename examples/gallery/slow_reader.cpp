// Requests write to a catalogue, and export_catalogue() holds them off as a reader.
// Decoy: browse() holds the same lock as a reader far more often, and count_items() holds another for longer.
#include <mutex>
#include <shared_mutex>

#include "gallery.hpp"

ldb::shared_mutex catalogue{"catalogue"};
ldb::shared_mutex stock{"stock"};

[[gnu::noinline]] void export_catalogue() {
  const std::shared_lock lock{catalogue};
  for (const auto until = gallery::clock::now() + 40ms; gallery::clock::now() < until;) ldb::yield();
}

[[gnu::noinline]] void browse() {
  const std::shared_lock lock{catalogue};
  ldb::yield();
}

[[gnu::noinline]] void count_items() {
  const std::shared_lock lock{stock};
  ldb::sleep_for(100ms);
}

int main() {
  return gallery::play({
      .set_up =
          [] {
            gallery::every(150ms, "exporter", export_catalogue);
            for (int count = 0; count < 4; ++count) gallery::every(1ms, "browser", browse);
            gallery::every(1ms, "counter", count_items);
          },
      .handle = [](unsigned) { const std::lock_guard lock{catalogue}; },
  });
}
