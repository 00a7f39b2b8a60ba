// compress_logs() computes for 40 ms without yielding. It holds no lock.
// Decoy: train_model() uses more of the CPU, but yields as it goes.
#include "gallery.hpp"

[[gnu::noinline]] void compress_logs() {
  for (const auto until = gallery::clock::now() + 40ms; gallery::clock::now() < until;) continue;
}

[[gnu::noinline]] void train_model() {
  for (const auto until = gallery::clock::now() + 60ms; gallery::clock::now() < until;) ldb::yield();
}

int main() {
  return gallery::play({
      .set_up =
          [] {
            gallery::every(200ms, "compressor", compress_logs);
            gallery::every(60ms, "trainer", train_model);
          },
      .handle = [](unsigned) {},
  });
}
