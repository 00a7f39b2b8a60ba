// Stands in for the processor's clock, which would make a schedule impossible to repeat.
#pragma once

#include <cstdint>
#include <ldb/detail/atomic.hpp>

namespace ldb::detail {

// The loops that call it end by a count or by the clock, so they need not give way.
inline void cpu_relax() noexcept {}

inline std::uint64_t cycle_count() noexcept { return static_cast<std::uint64_t>(model::read_clock()); }
inline std::uint64_t cycle_count_after_loads() noexcept { return cycle_count(); }

}  // namespace ldb::detail

// The checker swaps the values of thread-local variables, so their addresses are the same on every kernel thread.
#define LDB_LOAD_THREAD_LOCAL(variable, result) ((result) = (variable))
#define LDB_ADDRESS_OF_THREAD_LOCAL(variable, result) ((result) = &(variable))
