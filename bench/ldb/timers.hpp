#pragma once

#include <benchmark/benchmark.h>

namespace bench {

// As many threads as the benchmark's argument sleep at once, until times in random order. The counter "timer_ns" is
// the cost of one such sleep: setting the timer, parking, expiring and waking. Needs one worker.
void timers(benchmark::State& state);

}  // namespace bench
