// Many threads at once, in a program that ldb-c++ builds with its defaults, so that the heap is counted. The policy and
// its limit come from LDB_SCHED and LDB_MEMORY_LIMIT. go/loads.go has the counterparts.
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <ldb/channel.hpp>
#include <ldb/latch.hpp>
#include <ldb/run.hpp>
#include <ldb/scope.hpp>
#include <ldb/stats.hpp>

#include "bench/common/scaling.hpp"
#include "bench/frames/in_turns.hpp"
#include "bench/loads/touched_buffer.hpp"

namespace {

using namespace std::chrono_literals;

struct channel_runtime {
  using threads = ldb::scope;
  using latch = ldb::latch;

  class buffer {
   public:
    explicit buffer(std::size_t capacity) : channel_{capacity} {}
    void put(std::int64_t item) { channel_.send(item).value(); }
    std::int64_t take() { return channel_.receive().value(); }

   private:
    ldb::channel<std::int64_t> channel_;
  };
};

// Threads that are all spawned at once, and each hold a buffer across a few sleeps. One iteration is the whole burst.
void burst(benchmark::State& state) {
  constexpr std::size_t buffer_bytes = 256 << 10;
  constexpr int sleeps = 3;
  constexpr auto sleep_time = 10ms;
  const std::int64_t count = state.range(0);
  bench::verify(ldb::stats().counts_heap, "the heap is counted");

  std::atomic<std::int64_t> intact = 0;
  while (state.KeepRunning()) {
    ldb::scope threads;
    for (std::int64_t index = 0; index < count; ++index) {
      threads.spawn([&intact, sleep_time, mark = static_cast<char>(index | 1)] {
        const bench::touched_buffer buffer{buffer_bytes, mark};
        for (int round = 0; round < sleeps; ++round) ldb::sleep_for(sleep_time);
        if (buffer.is_intact()) ++intact;
      });
    }
  }
  bench::verify(intact == count, "every buffer keeps its marks");
  state.counters["peak_bytes"] = static_cast<double>(bench::peak_memory_bytes());
  state.counters["holds"] = static_cast<double>(ldb::stats().holds);
}

// One yield, among 100 threads that do nothing else.
void yield_in_turns(benchmark::State& state) {
  constexpr int thread_count = 100;
  constexpr int laps = 500;
  bench::verify(bench::workers() == 1, "there is one worker");  // so a yield of this thread is a lap of them all
  std::atomic<bool> is_over = false;
  ldb::scope others;
  for (int index = 1; index < thread_count; ++index) {
    others.spawn([&is_over] {
      while (!is_over.load(std::memory_order_relaxed)) ldb::yield();
    });
  }
  const std::uint64_t switches_before = ldb::stats().switches;
  std::uint64_t yields = 0;
  bench::time_in_turns(state, thread_count * laps, [&] {
    for (int lap = 0; lap < laps; ++lap) ldb::yield();
    yields += thread_count * laps;
  });
  const auto switches = static_cast<double>(ldb::stats().switches - switches_before);
  is_over = true;
  others.join();
  bench::verify(std::abs(switches / static_cast<double>(yields) - 1) < 0.01, "the threads take turns");
}

// As in ldb/main.cpp: a new thread starts on a small chunk, as a program's threads do.
void in_a_new_thread(bench::workload body, benchmark::State& state) {
  ldb::spawn([body, &state] { body(state); }).join();
}

}  // namespace

int main(int count, char** arguments) {
  if (!bench::initialize(count, arguments)) return 2;
  bench::add("burst", burst)->Arg(500)->Arg(20'000)->Iterations(1);  // the small one is for the tests
  bench::add("yield_in_turns", yield_in_turns)->Iterations(1);
  bench::add_scaling<channel_runtime>(1'000'000);
  return ldb::run({.workers = bench::workers()}, [] { return bench::run(in_a_new_thread); });
}
