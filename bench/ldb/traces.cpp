#include "bench/ldb/traces.hpp"

#include <chrono>
#include <cstdint>
#include <ldb/ldb.hpp>
#include <mutex>

#include "bench/common/harness.hpp"

namespace bench {
namespace {

constexpr int few_clients = 64;
constexpr int many_clients = 4000;

[[gnu::noinline]] void stall() {
  using clock = std::chrono::steady_clock;
  for (const auto until = clock::now() + std::chrono::milliseconds{5}; clock::now() < until;) continue;
}

// `handle` is told whether to stall.
template <typename Handle>
void serve(benchmark::State& state, int clients, Handle handle) {
  constexpr std::int64_t requests_between_stalls = 50'000;
  while (state.KeepRunning()) {
    ldb::scope threads;
    const std::int64_t requests = state.range(0) * 1000;
    for (int client = 0; client < clients; ++client)
      threads.spawn([&, client] {
        for (std::int64_t number = client; number < requests; number += clients) {
          {
            const ldb::request request{number % 2 == 0 ? "GET" : "SET"};
            handle(number % requests_between_stalls == 0);
          }
          ldb::yield();
        }
      });
  }
  state.counters["lost_events"] = static_cast<double>(ldb::stats().lost_events);
}

void busy_server(benchmark::State& state) {
  ldb::mutex store{"store"};
  serve(state, few_clients, [&](bool stalls) {
    ldb::yield();
    const std::lock_guard lock{store};
    if (stalls) stall();
  });
}

// Every request waits behind thousands of others.
void crowded_lock(benchmark::State& state) {
  ldb::shared_mutex store{"store"};
  serve(state, many_clients, [&](bool stalls) {
    const std::lock_guard lock{store};
    ldb::yield();
    if (stalls) stall();
  });
}

void crowded_semaphore(benchmark::State& state) {
  ldb::semaphore permit{1};
  serve(state, many_clients, [&](bool stalls) {
    permit.acquire();
    ldb::yield();
    if (stalls) stall();
    permit.release();
  });
}

}  // namespace

void add_trace_workloads() {
  add("trace/server", busy_server)->Arg(840)->Arg(8400)->Iterations(1);
  add("trace/lock", crowded_lock)->Arg(250)->Arg(2500)->Iterations(1);
  add("trace/semaphore", crowded_semaphore)->Arg(250)->Arg(2500)->Iterations(1);
}

}  // namespace bench
