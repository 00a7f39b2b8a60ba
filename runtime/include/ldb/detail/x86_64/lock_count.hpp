#pragma once

#include <cstdint>

namespace ldb::detail {

// The scheduler never holds back a thread that has a lock. The count follows the thread from worker to worker, which
// compiled code for a thread-local variable would not.
inline void count_lock(std::int16_t change) noexcept {
  std::intptr_t offset = 0;
  asm volatile("movq ldb_locks_held@gottpoff(%%rip), %0\n\taddw %1, %%fs:(%0)" : "=&r"(offset) : "ir"(change) : "cc");
}

// The calling ldb thread's id, at the cost of a load. Zero on a plain kernel thread.
inline std::uint64_t running_thread_id() noexcept {
  std::uint64_t id = 0;
  asm volatile("movq ldb_running_thread@gottpoff(%%rip), %0\n\tmovq %%fs:(%0), %0" : "=r"(id));
  return id;
}

}  // namespace ldb::detail
