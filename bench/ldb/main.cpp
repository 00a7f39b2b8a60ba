// ldb as users get it: the default scheduler, and no setting but the number of workers. It is built once for each kind
// of stack.
#include <cstdint>
#include <ldb/ldb.hpp>
#include <utility>

#include "bench/common/contention.hpp"
#include "bench/common/workloads.hpp"
#include "bench/ldb/stacks.hpp"
#include "bench/ldb/timers.hpp"
#include "bench/ldb/traces.hpp"

namespace {

struct ldb_runtime {
  using mutex = ldb::mutex;
  using condition_variable = ldb::condition_variable;

  class channel {
   public:
    void send(std::int64_t value) { channel_.send(value).value(); }
    bool receive(std::int64_t& value) {
      const auto received = channel_.receive();
      if (received) value = *received;
      return received.has_value();
    }
    void close() { channel_.close(); }

   private:
    ldb::channel<std::int64_t> channel_;
  };

  template <typename Function>
  static ldb::thread<> spawn(Function&& function) {
    return ldb::spawn(std::forward<Function>(function));
  }

  static void yield() { ldb::yield(); }
  static void sleep_for(std::chrono::microseconds time) { ldb::sleep_for(time); }
};

// Under LDB_PROFILE, an event that a full ring drops costs less than one that is kept. So say how many were.
void yield_counting_losses(benchmark::State& state) {
  const std::uint64_t lost_before = ldb::stats().lost_events;
  bench::yield<ldb_runtime>(state);
  state.counters["lost_events"] = static_cast<double>(ldb::stats().lost_events - lost_before);
}

// Google Benchmark is foreign code, so on linked stacks whatever it calls is already on a large chunk and links
// nothing. A new thread starts on a small one, as a program's threads do.
void in_a_new_thread(bench::workload body, benchmark::State& state) {
  ldb::spawn([body, &state] { body(state); }).join();
}

}  // namespace

int main(int count, char** arguments) {
  if (!bench::initialize(count, arguments)) return 2;
  bench::add_workloads<ldb_runtime>("default");
  bench::add_contention<ldb_runtime>("default");
  bench::add("recorded_yield", yield_counting_losses)->Iterations(2'000'000);
  bench::add("timers", bench::timers)->Arg(10'000)->Arg(100'000)->Arg(1'000'000)->Iterations(1);

  bench::add_trace_workloads();
  return ldb::run({.workers = bench::workers()}, [] {
    bench::add_stack_workloads();
    benchmark::AddCustomContext("stack_kind", ldb::stats().stack_kind);
    benchmark::AddCustomContext("stack_guards", ldb::stats().stack_guards);
    return bench::run(in_a_new_thread);
  });
}
