// What timing calls and zones costs, and how well it works. ldb-c++ builds it once for each level of --ldb-frames.
#include <ldb/ldb.hpp>

#include "bench/common/harness.hpp"
#include "bench/common/map_work.hpp"
#include "bench/frames/in_turns.hpp"
#include "bench/frames/workloads.hpp"

namespace {

void map_loop(benchmark::State& state) {
  bench::time_in_turns(state, bench::map_keys, [] { bench::fill_and_empty_map([](int) {}); });
}

// A call that a full log drops costs less than one that is kept. So say how many were.
void in_a_new_thread(bench::workload body, benchmark::State& state) {
  const std::uint64_t lost_before = ldb::stats().lost_details;
  ldb::spawn({.pinned = true}, [body, &state] { body(state); }).join();
  state.counters["lost_events"] = static_cast<double>(ldb::stats().lost_details - lost_before);
}

}  // namespace

int main(int count, char** arguments) {
  if (!bench::initialize(count, arguments)) return 2;
  bench::add("map", map_loop)->Iterations(1);
  bench::add("json", bench::parse_json)->Iterations(1);
  bench::add("call_cost", bench::call_cost)->Iterations(5'000);
  bench::add("planted", bench::planted_calls)->Arg(20)->Arg(1'000)->Iterations(1);
  bench::add_zone_workloads();
  return ldb::run({.workers = bench::workers()}, [] { return bench::run(in_a_new_thread); });
}
