// A table doubles inside a request, in remember_visits().
// Decoy: every request spends longer in parse_body() than in the table, so a CPU profile puts that first.
#include <cstdint>
#include <unordered_set>

#include "gallery.hpp"

std::unordered_set<std::uint64_t> visits;

[[gnu::noinline]] void parse_body() {
  for (const auto until = gallery::clock::now() + 2ms; gallery::clock::now() < until;) continue;
}

[[gnu::noinline]] void remember_visits(int count) {
  for (; count > 0; --count) visits.insert(visits.size() * 0x9e37'79b9'7f4a'7c15);
}

int main() {
  return gallery::play({
      .requests_a_second = 150,
      // The table starts almost full.
      .set_up =
          [] {
            remember_visits(500'000);
            remember_visits(static_cast<int>(visits.bucket_count() - visits.size()) - 10'000);
          },
      .handle =
          [](unsigned) {
            parse_body();
            remember_visits(100);
          },
  });
}
