// A request asks six shards at once. Sometimes one of them takes 100 ms, in read_cold_shard().
// Decoy: in just those requests another child takes 90 ms and is joined first. But it is not on the critical path.
#include "gallery.hpp"

[[gnu::noinline]] void read_shard() { ldb::sleep_for(3ms).value(); }
[[gnu::noinline]] void read_cold_shard() { ldb::sleep_for(100ms).value(); }
[[gnu::noinline]] void fetch_advert() { ldb::sleep_for(90ms).value(); }

void search(unsigned number) {
  const bool is_cold = number % 25 == 0;
  ldb::scope children;
  if (is_cold) children.spawn(fetch_advert);
  for (int shard = 0; shard < 6; ++shard) children.spawn(is_cold && shard == 4 ? read_cold_shard : read_shard);
}

int main() { return gallery::play({.requests_a_second = 200, .handle = search}); }
