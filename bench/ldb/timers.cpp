#include "bench/ldb/timers.hpp"

#include <chrono>
#include <cstdint>
#include <ldb/ldb.hpp>
#include <random>
#include <thread>

#include "bench/common/harness.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;
using clock = std::chrono::steady_clock;

constexpr std::chrono::nanoseconds spread = 100ms;  // between the first timer and the last

// No timer may come due before the last is set. These leave several times what the setting takes.
constexpr std::chrono::nanoseconds lead = 100ms;
constexpr std::chrono::nanoseconds lead_for_each_timer = 3us;

}  // namespace

void timers(benchmark::State& state) {
  verify(workers() == 1, "there is one worker");  // so the threads share plain variables
  const std::int64_t count = state.range(0);
  while (state.KeepRunning()) {
    ldb::latch ready{count}, start{1}, asleep{count}, awake{count}, finish{1};
    std::minstd_rand random;
    clock::time_point first_due;
    std::int64_t on_time = 0;

    // Threads start and end outside the timed parts: a fresh stack costs far more than a timer.
    ldb::scope threads;
    for (std::int64_t index = 0; index < count; ++index) {
      threads.spawn([&] {
        ready.count_down();
        if (!start.wait(ldb::forever)) return;
        const auto due = first_due + std::chrono::nanoseconds{random()} % spread;
        asleep.count_down();
        if (ldb::sleep_until(due) && clock::now() >= due) ++on_time;
        awake.count_down();
        finish.wait(ldb::forever);
      });
    }
    ready.wait();

    const auto setting_began = clock::now();
    first_due = setting_began + lead + lead_for_each_timer * count;
    start.count_down();
    asleep.wait();
    const auto setting = clock::now() - setting_began;
    const bool all_pending = ldb::stats().timers >= static_cast<std::uint64_t>(count);

    // Keep the only worker until every timer is due, so that what follows is all work and no waiting.
    std::this_thread::sleep_until(first_due + spread);
    const auto expiring_began = clock::now();
    awake.wait();
    const auto expiring = clock::now() - expiring_began;

    finish.count_down();
    threads.join();
    verify(all_pending, "all the timers are pending at once");
    verify(on_time == count, "no sleep ends early");
    state.counters["timer_ns"] = std::chrono::duration<double, std::nano>{setting + expiring} / (1ns * count);
  }
}

}  // namespace bench
