#pragma once

#include <benchmark/benchmark.h>

namespace bench {

// The counter "added_ns" is what timing or tracing adds to one call. Any of the tools compared can build it.
void call_cost(benchmark::State& state);

// Parsing JSON, which is mostly small calls.
void parse_json(benchmark::State& state);

// Calls of the argument's length in microseconds, up to twice that, each to a function of its own. The counter
// "planted_NNNN" is the true length of that function's call, in nanoseconds. Every other worker is kept busy.
void planted_calls(benchmark::State& state);

void add_zone_workloads();

}  // namespace bench
