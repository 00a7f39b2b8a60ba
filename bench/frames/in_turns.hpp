// Times work in a process that is stopped and continued, so that it takes turns with a peer on one CPU.
//
// A shared machine's speed drifts by half within seconds, which hides a difference of a few percent between two runs.
// Turns of some milliseconds give both sides the same drift.
#pragma once

#include <benchmark/benchmark.h>
#include <sched.h>

#include <chrono>

#include "bench/common/harness.hpp"

namespace bench {

// Only the calling kernel thread. A scanner keeps the other CPUs.
inline void stay_on_first_cpu() {
  cpu_set_t cpus;
  verify(sched_getaffinity(0, sizeof cpus, &cpus) == 0, "the CPUs are known");
  int first = 0;
  while (!CPU_ISSET(first, &cpus)) ++first;
  CPU_ZERO(&cpus);
  CPU_SET(first, &cpus);
  verify(sched_setaffinity(0, sizeof cpus, &cpus) == 0, "a CPU can be chosen");
}

// The counter "turn_ns" is the mean time of one of the `items` that `work` does. Only a call that met a stop is left
// out.
template <typename Work>
void time_in_turns(benchmark::State& state, int items, Work work) {
  using clock = std::chrono::steady_clock;
  constexpr std::chrono::seconds run_time{3};
  constexpr std::chrono::milliseconds peers_turn{20};
  stay_on_first_cpu();

  std::chrono::nanoseconds total{};
  double count = 0;
  while (state.KeepRunning()) {
    for (const auto end = clock::now() + run_time; clock::now() < end;) {
      const auto start = clock::now();
      work();
      const auto took = clock::now() - start;
      if (took >= peers_turn) continue;
      total += took;
      count += items;
    }
  }
  state.counters["turn_ns"] = static_cast<double>(total.count()) / count;
}

}  // namespace bench
