// What toolchain/gdb/ldb_gdb.py reads, in a live process or a core file. It is all 64-bit words under one C name, so
// that the script needs no debug information about ldb.
#pragma once

#include <cstddef>
#include <cstdint>

#include "sched/thread_registry.hpp"

namespace ldb::detail {

// Shows a worker to debuggers for as long as it lives. It lies on the worker's own stack.
class debugger_entry {
 public:
  debugger_entry(std::size_t index, const thread_registry& registry, const void* place_of_running) noexcept;
  debugger_entry(const debugger_entry&) = delete;
  ~debugger_entry();

 private:
  debugger_entry* next_ = nullptr;
  [[maybe_unused]] std::uint64_t index_;
  [[maybe_unused]] std::uint64_t kernel_thread_;
  [[maybe_unused]] const void* place_of_first_thread_;
  [[maybe_unused]] const void* place_of_running_;
};

}  // namespace ldb::detail
