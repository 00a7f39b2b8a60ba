#include <chrono>
#include <cstdint>

#include "bench/common/harness.hpp"
#include "bench/frames/workloads.hpp"

#ifdef __clang__
#define BENCH_OPAQUE gnu::noinline
#define BENCH_UNTRACED gnu::no_profile_instrument_function, gnu::no_instrument_function, clang::xray_never_instrument
#else
#define BENCH_OPAQUE gnu::noipa
#define BENCH_UNTRACED gnu::no_profile_instrument_function, gnu::no_instrument_function
#endif

namespace bench {
namespace {

[[BENCH_OPAQUE, BENCH_UNTRACED]] std::int64_t add_one(std::int64_t value) {
  benchmark::DoNotOptimize(value);
  return value + 1;
}

// Not a leaf, which ldb would skip.
[[BENCH_OPAQUE]] std::int64_t traced(std::int64_t value) { return add_one(value) + 1; }
[[BENCH_OPAQUE, BENCH_UNTRACED]] std::int64_t untraced(std::int64_t value) { return add_one(value) + 1; }

constexpr std::int64_t calls_in_a_batch = 20'000;

template <std::int64_t (*Callee)(std::int64_t)>
[[BENCH_OPAQUE, BENCH_UNTRACED]] double nanoseconds_for_a_batch() {
  const auto began = std::chrono::steady_clock::now();
  std::int64_t value = 0;
  for (std::int64_t call = 0; call < calls_in_a_batch; ++call) value = Callee(value);
  const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - began;
  verify(value == 2 * calls_in_a_batch, "every call adds two");
  return taken.count();
}

}  // namespace

void call_cost(benchmark::State& state) {
  double added = 0;
  while (state.KeepRunning()) added += nanoseconds_for_a_batch<traced>() - nanoseconds_for_a_batch<untraced>();
  state.counters["added_ns"] = {added / calls_in_a_batch, benchmark::Counter::kAvgIterations};
}

}  // namespace bench
