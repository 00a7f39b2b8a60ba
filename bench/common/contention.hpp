// Workloads on locks, timers and CPUs, for the same `Runtime` as in workloads.hpp. One that sleeps also has
// sleep_for().
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <mutex>
#include <vector>

#include "bench/common/harness.hpp"

namespace bench {

// The turn goes to another thread and comes back.
template <typename Runtime>
void condition_round_trip(benchmark::State& state) {
  typename Runtime::mutex mutex;
  typename Runtime::condition_variable changed;
  std::int64_t asked = 0;
  std::int64_t answered = 0;
  bool is_over = false;
  auto partner = Runtime::spawn([&] {
    std::unique_lock lock{mutex};
    for (bool ends = false; !ends; ends = is_over) {
      answered = asked;
      changed.notify_one();
      changed.wait(lock, [&] { return asked != answered || is_over; });
    }
  });
  std::unique_lock lock{mutex};
  while (state.KeepRunning()) {
    ++asked;
    changed.notify_one();
    changed.wait(lock, [&] { return asked == answered; });
  }
  is_over = true;
  changed.notify_one();
  lock.unlock();
  partner.join();
  verify(answered == state.iterations(), "every question is answered once");
}

// A lock, an increment and an unlock, by each of `Threads` threads that do nothing else.
template <typename Runtime, int Threads>
void count_under_lock(benchmark::State& state) {
  constexpr std::int64_t counts_each = 4'000'000 / Threads;
  typename Runtime::mutex mutex;
  std::int64_t count = 0;
  const auto count_own_share = [&] {
    for (std::int64_t round = 0; round < counts_each; ++round) {
      const std::lock_guard lock{mutex};
      ++count;
    }
  };
  while (state.KeepRunningBatch(Threads * counts_each)) {
    std::array<decltype(Runtime::spawn(count_own_share)), Threads> threads;
    for (auto& thread : threads) thread = Runtime::spawn(count_own_share);
    for (auto& thread : threads) thread.join();
  }
  verify(count == state.iterations(), "no count is lost");
}

// The counter "overshoot_ns" is the median by which a sleep of 100 microseconds ends late, on an idle runtime.
// "cpu_percent" shows whether the runtime spins meanwhile.
template <typename Runtime>
void short_sleep(benchmark::State& state) {
  using clock = std::chrono::steady_clock;
  constexpr std::chrono::microseconds wanted{100};
  std::vector<std::chrono::duration<double, std::nano>> late(2000);
  while (state.KeepRunning()) {
    const std::clock_t cpu_before = std::clock();
    const auto began = clock::now();
    for (auto& each : late) {
      const auto before = clock::now();
      Runtime::sleep_for(wanted);
      each = clock::now() - before - wanted;
    }
    const std::chrono::duration<double> passed = clock::now() - began;
    state.counters["cpu_percent"] =
        100.0 * static_cast<double>(std::clock() - cpu_before) / CLOCKS_PER_SEC / passed.count();
    std::ranges::sort(late);
    verify(late.front().count() >= 0, "no sleep ends early");
    state.counters["overshoot_ns"] = late[late.size() / 2].count();
  }
}

// A leaf is a chain of multiplications, of some tens of microseconds.
inline constexpr int steps_in_a_leaf = 20'000;

template <typename Runtime>
std::uint64_t fork_and_join(std::uint64_t first, std::uint64_t leaves) {
  if (leaves == 1) {
    std::uint64_t mixed = first;
    for (int step = 0; step < steps_in_a_leaf; ++step) mixed = (mixed ^ (mixed >> 29)) * 0xbf58476d1ce4e5b9 + 1;
    benchmark::DoNotOptimize(mixed);
    return 1;
  }
  std::uint64_t left = 0;
  auto other = Runtime::spawn([&] { left = fork_and_join<Runtime>(first, leaves / 2); });
  const std::uint64_t right = fork_and_join<Runtime>(first + leaves / 2, leaves / 2);
  other.join();
  return left + right;
}

// A whole binary tree.
template <typename Runtime>
void fork_join(benchmark::State& state) {
  constexpr std::uint64_t leaves = 4096;
  while (state.KeepRunning()) verify(fork_and_join<Runtime>(0, leaves) == leaves, "every leaf runs once");
}

template <typename Runtime>
void add_contention(const std::string& configuration) {
  add("condition/" + configuration, condition_round_trip<Runtime>);
  add("mutex_alone/" + configuration, count_under_lock<Runtime, 1>);
  add("mutex_of_8/" + configuration, count_under_lock<Runtime, 8>);
  add("fork_join/" + configuration, fork_join<Runtime>);
  add("short_sleep/" + configuration, short_sleep<Runtime>)->Iterations(1);
}

}  // namespace bench
