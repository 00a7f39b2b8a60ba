#include <array>
#include <atomic>
#include <chrono>
#include <ldb/ldb.hpp>
#include <random>
#include <string>

#include "bench/common/harness.hpp"
#include "bench/frames/workloads.hpp"

namespace bench {
namespace {

using std::chrono::nanoseconds;
using std::chrono::steady_clock;

// Gives how long it really took. It is part of its caller, so that the planted call has no slow callee.
[[gnu::always_inline]] inline nanoseconds spin_for(nanoseconds length) {
  const auto began = steady_clock::now();
  for (auto now = began;; now = steady_clock::now())
    if (now - began >= length) return now - began;
}

// A thousand functions, for the report tells calls apart only by their functions. The number keeps the compiler from
// merging them.
// clang-format off
#define BENCH_TEN(each, prefix)                                                  \
  each(prefix##0) each(prefix##1) each(prefix##2) each(prefix##3) each(prefix##4) \
  each(prefix##5) each(prefix##6) each(prefix##7) each(prefix##8) each(prefix##9)
#define BENCH_HUNDRED(each, prefix)                                                                          \
  BENCH_TEN(each, prefix##0) BENCH_TEN(each, prefix##1) BENCH_TEN(each, prefix##2) BENCH_TEN(each, prefix##3) \
  BENCH_TEN(each, prefix##4) BENCH_TEN(each, prefix##5) BENCH_TEN(each, prefix##6) BENCH_TEN(each, prefix##7) \
  BENCH_TEN(each, prefix##8) BENCH_TEN(each, prefix##9)
#define BENCH_THOUSAND(each)                                                                     \
  BENCH_HUNDRED(each, 10) BENCH_HUNDRED(each, 11) BENCH_HUNDRED(each, 12) BENCH_HUNDRED(each, 13) \
  BENCH_HUNDRED(each, 14) BENCH_HUNDRED(each, 15) BENCH_HUNDRED(each, 16) BENCH_HUNDRED(each, 17) \
  BENCH_HUNDRED(each, 18) BENCH_HUNDRED(each, 19)
// clang-format on

constexpr int first_number = 1000;
volatile int last_planted = 0;

#define BENCH_DEFINE(number)                                           \
  [[gnu::noinline]] nanoseconds planted_##number(nanoseconds length) { \
    last_planted = number;                                             \
    return spin_for(length);                                           \
  }
BENCH_THOUSAND(BENCH_DEFINE)

#define BENCH_NAME(number) planted_##number,
constexpr std::array<nanoseconds (*)(nanoseconds), 1000> planted{BENCH_THOUSAND(BENCH_NAME)};

}  // namespace

void planted_calls(benchmark::State& state) {
  const nanoseconds least = std::chrono::microseconds{state.range(0)};
  std::atomic<bool> is_done{false};
  ldb::scope others;
  for (int worker = 1; worker < workers(); ++worker) {
    others.spawn({.pinned = true, .worker = ldb::this_thread::worker() + worker}, [&] {
      while (!is_done) spin_for(least), ldb::yield();
    });
  }

  // The pauses put each call at a chance moment between two ticks, and a yield comes about as often as in a server.
  std::array<nanoseconds, planted.size()> lengths{};
  std::minstd_rand random{1};
  std::uniform_int_distribution<std::int64_t> up_to_least{0, least.count()};
  while (state.KeepRunning()) {
    spin_for(std::chrono::milliseconds{200});  // until the kernel has spread the threads over the CPUs
    for (std::size_t index = 0; index < planted.size(); ++index) {
      if (index % 4 == 0) ldb::yield();
      spin_for(nanoseconds{up_to_least(random)});
      lengths[index] = planted[index](least + nanoseconds{up_to_least(random)});
    }
  }
  is_done = true;
  others.join();
  for (int number = first_number; const nanoseconds length : lengths)
    state.counters["planted_" + std::to_string(number++)] = static_cast<double>(length.count());
}

}  // namespace bench
