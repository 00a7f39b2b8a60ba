#pragma once

#include <cpuid.h>

#include <cstdint>
#include <ldb/detail/atomic.hpp>

namespace ldb::detail {

inline void cpu_relax() noexcept { asm volatile("pause"); }

inline bool cpu_has_xsave() noexcept {
  unsigned unused = 0;
  unsigned features = 0;
  return __get_cpuid(1, &unused, &unused, &features, &unused) != 0 && (features & bit_OSXSAVE) != 0;
}

// The time-stamp counter. It may be read before earlier loads complete, but not after later stores become visible.
inline std::uint64_t cycle_count() noexcept {
  std::uint32_t low = 0;
  std::uint32_t high = 0;
  asm volatile("rdtsc" : "=a"(low), "=d"(high) : : "memory");
  return (std::uint64_t{high} << 32) | low;
}

// The same, read after every earlier load: later than any reading that another CPU took before a store seen here.
inline std::uint64_t cycle_count_after_loads() noexcept {
  asm volatile("lfence" : : : "memory");
  return cycle_count();
}

// The same, and before any later instruction starts. So the code between two readings cannot leak out of them.
inline std::uint64_t cycle_count_fenced() noexcept {
  const std::uint64_t count = cycle_count_after_loads();
  asm volatile("lfence" : : : "memory");
  return count;
}

// Stores `value` if it is larger. It takes no lock, so another CPU's store of the same instant may be lost; but however
// long this thread is descheduled, it does not overwrite a larger value from that time.
inline void raise_uninterrupted(atomic<std::uint64_t>& word, std::uint64_t value) noexcept {
  if (std::uint64_t seen = word.load(relaxed); seen < value)
    asm volatile("cmpxchgq %2, %1" : "+a"(seen), "+m"(word) : "r"(value) : "cc");
}

}  // namespace ldb::detail

// Reads a pointer-sized `__thread` variable with C linkage. A compiler assumes that the address of a thread-local
// variable is fixed within a function, which is false for a thread that migrates. It cannot cache this.
#define LDB_LOAD_THREAD_LOCAL(variable, result) \
  asm volatile("movq " #variable "@gottpoff(%%rip), %0\n\tmovq %%fs:(%0), %0" : "=r"(result) : : "memory")

// The same for the address of a larger one.
#define LDB_ADDRESS_OF_THREAD_LOCAL(variable, result) \
  asm volatile("movq %%fs:0, %0\n\taddq " #variable "@gottpoff(%%rip), %0" : "=r"(result) : : "cc", "memory")
