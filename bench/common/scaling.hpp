// Producers and consumers around one bounded buffer, after Capriccio's test of scaling. A `Runtime` has:
//
//   threads      with spawn(function) and join()
//   latch
//   buffer       made with its capacity, with put(value) and take()
//
// go/loads.go has the same workload, and must keep the same numbers.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>

#include "bench/common/harness.hpp"

namespace bench {

// Some tens of nanoseconds. More would hide what the threads cost.
inline void work_on(std::uint64_t item) {
  constexpr int steps = 32;
  for (int step = 0; step < steps; ++step) item = (item ^ (item >> 7)) * 0x9e3779b97f4a7c15;
  benchmark::DoNotOptimize(item);
}

// The counter "item_ns" is the wall-clock time for each item. Half of the threads produce, and half consume. Each has
// an equal quota, or else a few could do all the work from a warm cache. They start and end outside the timed part.
template <typename Runtime>
void producers_and_consumers(benchmark::State& state) {
  constexpr std::size_t buffer_items = 64;
  constexpr std::int64_t least_items = 500'000;
  constexpr std::int64_t least_quota = 10;
  const std::int64_t pairs = state.range(0) / 2;
  const std::int64_t quota = std::max(least_quota, least_items / pairs);

  while (state.KeepRunning()) {
    typename Runtime::buffer buffer{buffer_items};
    typename Runtime::latch ready{2 * pairs}, start{1}, done{2 * pairs}, finish{1};
    std::atomic<std::int64_t> total = 0;
    const auto produce = [&] {
      for (std::int64_t item = 1; item <= quota; ++item) buffer.put(item);
    };
    const auto consume = [&] {
      std::int64_t sum = 0;
      for (std::int64_t count = 0; count < quota; ++count) {
        const std::int64_t item = buffer.take();
        work_on(item);
        sum += item;
      }
      total += sum;
    };
    const auto live = [&](const auto& role) {
      ready.count_down();
      start.wait();
      role();
      done.count_down();
      finish.wait();
    };

    typename Runtime::threads threads;
    // The threads so far would wait for ever, so a refusal to start one ends the process.
    [&]() noexcept {
      for (std::int64_t pair = 0; pair < pairs; ++pair) {
        threads.spawn([&] { live(produce); });
        threads.spawn([&] { live(consume); });
      }
    }();
    ready.wait();

    const auto began = std::chrono::steady_clock::now();
    start.count_down();
    done.wait();
    const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - began;

    finish.count_down();
    threads.join();
    verify(total == pairs * quota * (quota + 1) / 2, "every item is consumed once");
    state.counters["item_ns"] = taken.count() / static_cast<double>(pairs * quota);
  }
}

// Registers "scaling/THREADS", in decades from 100.
template <typename Runtime>
void add_scaling(std::int64_t most_threads) {
  add("scaling", producers_and_consumers<Runtime>)->RangeMultiplier(10)->Range(100, most_threads)->Iterations(1);
}

}  // namespace bench
