// What each runtime's benchmark program is built on. A program starts its runtime once, with the workers that
// --workers=N asks for, and runs Google Benchmark inside it. So no figure includes the runtime's start.
#pragma once

#include <benchmark/benchmark.h>

#include <cstdint>
#include <string>

namespace bench {

// Reads --workers=N and Google Benchmark's flags. On any other, prints a message and gives false.
[[nodiscard]] bool initialize(int count, char** arguments);

int workers();

using workload = void (*)(benchmark::State&);
using launcher = void (*)(workload, benchmark::State&);

// Registers a workload, timed by the wall clock. An exception from it becomes the benchmark's error.
benchmark::internal::Benchmark* add(const std::string& name, workload body);

// Runs the chosen benchmarks, and gives the exit status. If there is a launcher, it calls each workload.
int run(launcher launch = nullptr);

// Throws unless the workload did what it claims to measure.
void verify(bool holds, const char* claim);

// Resident memory plus page tables, which a stack for each thread makes too big to leave out.
std::int64_t memory_in_use_bytes();

// The most resident memory that the process has had, plus the page tables that it has now.
std::int64_t peak_memory_bytes();

}  // namespace bench
