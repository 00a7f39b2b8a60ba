#include <x86intrin.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <ldb/ldb.hpp>
#include <vector>

#include "bench/common/harness.hpp"
#include "bench/frames/workloads.hpp"

namespace bench {
namespace {

void empty_zone(benchmark::State& state) {
  for ([[maybe_unused]] const auto each : state) {
    LDB_ZONE("empty");
  }
}

void two_clock_reads(benchmark::State& state) {
  for ([[maybe_unused]] const auto each : state) {
    benchmark::DoNotOptimize(__rdtsc());
    benchmark::DoNotOptimize(__rdtsc());
  }
}

// One word of a zone, stored as the recorder might: into a buffer of its default size, and published to a reader. Every
// so many words, as the argument says, comes a locked instruction, as it does when a program takes a mutex.
template <bool Combines>
void store_word(benchmark::State& state) {
  struct alignas(64) line {
    std::array<std::uint64_t, 8> words;
  };
  std::vector<line> buffer((16 << 20) / sizeof(line));
  std::atomic<std::size_t> published{0};
  std::atomic<int> lock{0};
  line pending{};

  std::size_t count = 0;
  std::int64_t until_lock = state.range(0);
  for ([[maybe_unused]] const auto each : state) {
    line& target = buffer[count / 8 % buffer.size()];
    (Combines ? pending : target).words[count % 8] = __rdtsc();
    ++count;
    if (!Combines) {
      published.store(count, std::memory_order_release);
    } else if (count % 8 == 0) {
      for (int part = 0; part < 4; ++part)
        _mm_stream_si128(reinterpret_cast<__m128i*>(&target) + part,
                         _mm_load_si128(reinterpret_cast<const __m128i*>(&pending) + part));
      if (count % 2048 == 0) {  // a reader may see these only after a fence, so it gets whole blocks
        _mm_sfence();
        published.store(count, std::memory_order_release);
      }
    }
    if (--until_lock == 0) {
      until_lock = state.range(0);
      lock.fetch_add(1);
    }
  }
  benchmark::DoNotOptimize(buffer.data());
}

}  // namespace

void add_zone_workloads() {
  add("empty_zone", empty_zone);
  add("two_clock_reads", two_clock_reads);
  add("store_word/plain", store_word<false>)->Arg(16)->Arg(1'000'000);
  add("store_word/combining", store_word<true>)->Arg(16)->Arg(1'000'000);
}

}  // namespace bench
