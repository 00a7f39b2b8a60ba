// The figures of memory hold only for the first iteration in a fresh process: later ones would reuse it.
#include "bench/ldb/stacks.hpp"

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <ldb/channel.hpp>
#include <ldb/latch.hpp>
#include <ldb/scope.hpp>
#include <ldb/stats.hpp>
#include <ldb/this_thread.hpp>

#include "bench/common/harness.hpp"
#include "bench/common/map_work.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;

// The compiler must assume that the memory is read and written here.
void escape(const void* memory) { asm volatile("" : : "r"(memory) : "memory"); }

// As many threads as the argument call snprintf, and then wait on one channel. The counter "bytes" is what each adds.
void formatted_and_parked(benchmark::State& state) {
  verify(workers() == 1, "there is one worker");  // so the threads share plain variables
  const std::int64_t count = state.range(0);
  while (state.KeepRunning()) {
    struct {
      ldb::channel<int> release;
      std::int64_t formatted = 0, arrived = 0, released = 0;
    } shared;

    const std::int64_t bytes_before = memory_in_use_bytes();
    ldb::scope threads;
    for (std::int64_t index = 0; index < count; ++index) {
      threads.spawn([&shared, index] {
        std::array<char, 32> text;
        const int length = std::snprintf(text.data(), text.size(), "thread %ld", index);
        if (length > 0 && text[length - 1] == '0' + index % 10) ++shared.formatted;
        ++shared.arrived;
        if (!shared.release.receive()) ++shared.released;
      });
    }
    while (shared.arrived < count) ldb::yield();
    state.counters["bytes"] = static_cast<double>(memory_in_use_bytes() - bytes_before) / static_cast<double>(count);
    verify(shared.released == 0, "all the threads wait at once");

    shared.release.close();
    threads.join();
    verify(shared.formatted == count && shared.released == count, "every thread formats its number, and wakes");
  }
}

constexpr std::int64_t level_bytes = 250;

// Gives the number of levels whose locals were intact on the way back.
[[gnu::noinline]] std::int64_t descend(std::int64_t levels, std::int64_t& peak_bytes) {
  if (levels == 0) {
    peak_bytes = peak_memory_bytes();
    return 0;
  }
  std::array<std::uint8_t, level_bytes> locals;
  const auto mark = static_cast<std::uint8_t>(levels);
  locals.fill(mark);
  escape(locals.data());
  const std::int64_t intact = descend(levels - 1, peak_bytes);
  return intact + (locals.front() == mark && locals.back() == mark ? 1 : 0);
}

// A recursion through 100 MB of locals. "peak_bytes" is what it adds to the process, and "left_bytes" what remains of
// that after three seconds, in which the thread lives on and only sleeps.
void deep_recursion(benchmark::State& state) {
  constexpr std::int64_t levels = 100'000'000 / level_bytes;
  constexpr int polls = 12;
  constexpr auto poll_period = 250ms;
  while (state.KeepRunning()) {
    const std::int64_t bytes_before = memory_in_use_bytes();
    std::int64_t peak_bytes = 0;
    verify(descend(levels, peak_bytes) == levels, "every level keeps its locals");
    state.counters["peak_bytes"] = static_cast<double>(peak_bytes - bytes_before);
    for (int poll = 0; poll < polls; ++poll) {
      ldb::sleep_for(poll_period).value();
      state.counters["left_bytes"] = static_cast<double>(memory_in_use_bytes() - bytes_before);
    }
  }
}

// Clears a megabyte of locals, then marks each page and reads the marks back.
[[gnu::noinline]] bool use_big_buffer(std::uint8_t mark) {
  constexpr std::size_t page_bytes = 4096;
  std::array<std::uint8_t, 1 << 20> buffer{};
  for (std::size_t offset = 0; offset < buffer.size(); offset += page_bytes) buffer[offset] = mark;
  escape(buffer.data());
  for (std::size_t offset = 0; offset < buffer.size(); offset += page_bytes)
    if (buffer[offset] != mark) return false;
  return true;
}

// Capriccio's test. As many threads as the argument use a big buffer in turn, and all stay alive. "thread_ns" is the
// time for each, with its spawn, and "peak_bytes" the peak of the whole process.
void big_buffers(benchmark::State& state) {
  // If each thread kept its buffer, the run would take 100 GB.
  constexpr std::int64_t most_bytes = std::int64_t{2} << 30;
  constexpr std::int64_t threads_between_checks = 500;

  const std::int64_t count = state.range(0);
  while (state.KeepRunning()) {
    ldb::channel<bool> results{1};
    ldb::latch finish{1};
    ldb::scope threads;
    const auto began = std::chrono::steady_clock::now();
    for (std::int64_t index = 0; index < count; ++index) {
      threads.spawn([&, index] {
        if (results.send(use_big_buffer(static_cast<std::uint8_t>(index | 1)))) finish.wait(ldb::forever);
      });
      verify(results.receive().value(), "the buffer keeps its marks");
      if (index % threads_between_checks == 0) verify(memory_in_use_bytes() < most_bytes, "it takes under 2 GiB");
    }
    const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - began;
    state.counters["thread_ns"] = taken.count() / static_cast<double>(count);
    state.counters["peak_bytes"] = static_cast<double>(peak_memory_bytes());
    verify(ldb::stats().threads > static_cast<std::uint64_t>(count), "all the threads are alive at once");
    finish.count_down();
    threads.join();
  }
}

// Its frame is too large for a thread's first chunk.
[[gnu::noinline]] std::int64_t add_one_in_a_large_frame(std::int64_t value) {
  std::array<std::byte, 2048> locals;
  escape(locals.data());
  return value + 1;
}

// One whole call that links a chunk, and gives it back.
void linking_call(benchmark::State& state) {
  constexpr std::int64_t calls = 1'000'000;  // so many that stats() does not show
  std::int64_t made = 0;
  while (state.KeepRunningBatch(calls)) {
    const std::uint64_t links_before = ldb::stats().links;
    for (std::int64_t call = 0; call < calls; ++call) made = add_one_in_a_large_frame(made);
    verify(ldb::stats().links - links_before >= calls, "every call links a chunk");
    ldb::yield();  // or ldb-c++ would run this whole function on one large chunk
  }
  verify(made == state.iterations(), "every call returns");
}

// One key's whole life in a map<int, string>. A loop that cannot park is hoisted to a large chunk; one that yields
// is not. The counter "links" is for each key too.
template <bool Yields>
void map_loop(benchmark::State& state) {
  const std::uint64_t links_before = ldb::stats().links;
  while (state.KeepRunningBatch(map_keys))
    fill_and_empty_map([](int key) {
      if (Yields && key == 0) ldb::yield();
    });
  state.counters["links"] = {static_cast<double>(ldb::stats().links - links_before),
                             benchmark::Counter::kAvgIterations};
}

}  // namespace

void add_stack_workloads() {
  add("formatted_and_parked", formatted_and_parked)->Arg(100'000)->Arg(1'000'000)->Iterations(1);
  add("map/plain", map_loop<false>);
  add("map/yielding", map_loop<true>);
  if (ldb::stats().stack_kind != "linked") return;
  add("deep_recursion/default", deep_recursion)->Iterations(1);
  add("big_buffers", big_buffers)->Arg(10'000)->Arg(100'000)->Iterations(1);
  add("linking_call", linking_call);
}

}  // namespace bench
