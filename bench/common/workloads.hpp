// The workloads, written once so that every runtime runs the same code. A `Runtime` has:
//
//   spawn(function)             starts a thread, and gives a handle with join()
//   yield()
//   channel                     carries int64_t, with send(value), receive(value&) and close()
//   mutex, condition_variable
//
// Unless a workload names a counter, one iteration is one operation, and its figure is Google Benchmark's real time.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <vector>

#include "bench/common/harness.hpp"

namespace bench {

template <typename Runtime>
using handle_of = decltype(Runtime::spawn(std::function<void()>{}));

// One yield, among 100 threads that do nothing else.
template <typename Runtime>
void yield(benchmark::State& state) {
  constexpr int thread_count = 100;
  constexpr int yields_each = 10'000;  // so many that spawning and joining do not show
  while (state.KeepRunningBatch(thread_count * yields_each)) {
    std::atomic<int> started = 0;
    std::atomic<int> saw_all_start = 0;
    std::array<handle_of<Runtime>, thread_count> threads;
    for (auto& thread : threads) {
      thread = Runtime::spawn([&] {
        ++started;
        for (int round = 0; round < yields_each; ++round) Runtime::yield();
        if (started == thread_count) ++saw_all_start;
      });
    }
    for (auto& thread : threads) thread.join();
    // With more workers, a thread may rightly finish while the kernel holds up the worker of another.
    verify(workers() > 1 ? saw_all_start > 0 : saw_all_start == thread_count, "the threads take turns");
  }
}

// One yield among so many threads that each comes back to cold caches. The figure includes their spawns and joins, as a
// thirtieth of each. A first batch, which is not timed, gets the stacks from the kernel.
template <typename Runtime>
void yield_among_many(benchmark::State& state) {
  constexpr int thread_count = 100'000;
  constexpr int yields_each = 30;
  std::vector<handle_of<Runtime>> threads(thread_count);
  const auto run_batch = [&] {
    for (auto& thread : threads) {
      thread = Runtime::spawn([] {
        for (int round = 0; round < yields_each; ++round) Runtime::yield();
      });
    }
    for (auto& thread : threads) thread.join();
  };
  run_batch();
  while (state.KeepRunningBatch(thread_count * yields_each)) run_batch();
}

// One thread's whole life, while its parent waits.
template <typename Runtime>
void spawn_join(benchmark::State& state) {
  benchmark::IterationCount ran = 0;
  while (state.KeepRunning()) Runtime::spawn([&ran] { ++ran; }).join();
  verify(ran == state.iterations(), "every thread runs once");
}

// A number sent to another thread, and its answer.
template <typename Runtime>
void channel_round_trip(benchmark::State& state) {
  typename Runtime::channel questions;
  typename Runtime::channel answers;
  auto partner = Runtime::spawn([&] {
    for (std::int64_t value = 0; questions.receive(value);) answers.send(value + 1);
  });
  std::int64_t value = 0;
  while (state.KeepRunning()) {
    questions.send(value);
    answers.receive(value);
  }
  questions.close();
  partner.join();
  verify(value == state.iterations(), "every question is answered once");
}

// The sum of `count` numbers from `first`, by a tree of threads with one number at each leaf.
template <typename Runtime>
std::int64_t skynet_sum(std::int64_t first, std::int64_t count) {
  constexpr int fan_out = 10;
  if (count == 1) return first;
  const std::int64_t share = count / fan_out;
  std::array<std::int64_t, fan_out> sums{};
  std::array<handle_of<Runtime>, fan_out> children;
  for (int child = 0; child < fan_out; ++child) {
    children[child] = Runtime::spawn(
        [&sum = sums[child], from = first + child * share, share] { sum = skynet_sum<Runtime>(from, share); });
  }
  std::int64_t total = 0;
  for (int child = 0; child < fan_out; ++child) {
    children[child].join();
    total += sums[child];
  }
  return total;
}

// The whole tree, with a million leaves, twice. Skynet is usually quoted for a fresh process, where touching new stacks
// can be most of the cost: the counter "first_ns". In "second_ns" a runtime reuses whatever memory it has kept.
template <typename Runtime>
void skynet(benchmark::State& state) {
  constexpr std::int64_t leaves = 1'000'000;
  while (state.KeepRunning()) {
    for (const char* counter : {"first_ns", "second_ns"}) {
      const auto began = std::chrono::steady_clock::now();
      const std::int64_t sum = skynet_sum<Runtime>(0, leaves);
      const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - began;
      verify(sum == leaves * (leaves - 1) / 2, "the leaves add up to 499999500000");
      state.counters[counter] = taken.count();
    }
  }
}

// The counter "bytes" is what each of 100,000 waiting threads adds to the process, its handle included. It holds only
// for the first iteration in a fresh process: later ones would reuse the memory.
template <typename Runtime>
void parked_memory(benchmark::State& state) {
  constexpr int thread_count = 100'000;
  while (state.KeepRunning()) {
    typename Runtime::mutex mutex;
    typename Runtime::condition_variable changed;
    int parked = 0;
    bool released = false;
    const auto park = [&] {
      std::unique_lock lock{mutex};
      ++parked;
      changed.wait(lock, [&] { return released; });
    };
    const auto all_parked = [&] {
      const std::lock_guard lock{mutex};
      return parked == thread_count;
    };
    std::vector<handle_of<Runtime>> threads;
    const auto release = [&] {
      {
        const std::lock_guard lock{mutex};
        released = true;
      }
      changed.notify_all();
      for (auto& thread : threads) thread.join();
    };

    try {
      const std::int64_t bytes_before = memory_in_use_bytes();
      threads.reserve(thread_count);
      for (int index = 0; index < thread_count; ++index) threads.push_back(Runtime::spawn([&park] { park(); }));
      while (!all_parked()) Runtime::yield();
      state.counters["bytes"] = static_cast<double>(memory_in_use_bytes() - bytes_before) / thread_count;
    } catch (...) {
      release();  // a limit of the system stopped the spawning, and the threads so far refer to this frame
      throw;
    }
    release();
  }
}

// Registers each workload as "WORKLOAD/configuration".
template <typename Runtime>
void add_workloads(const std::string& configuration) {
  add("yield/" + configuration, yield<Runtime>);
  add("yield_100k/" + configuration, yield_among_many<Runtime>)->Iterations(6'000'000);
  add("spawn_join/" + configuration, spawn_join<Runtime>);
  add("channel/" + configuration, channel_round_trip<Runtime>);
  add("skynet/" + configuration, skynet<Runtime>)->Iterations(1)->Unit(benchmark::kMillisecond);
  add("parked_memory/" + configuration, parked_memory<Runtime>)->Iterations(1)->Unit(benchmark::kMillisecond);
}

}  // namespace bench
