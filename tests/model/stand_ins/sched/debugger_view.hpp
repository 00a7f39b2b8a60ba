// Stands in for the list of workers that a debugger reads.
#pragma once

#include <cstddef>

#include "sched/thread_registry.hpp"

namespace ldb::detail {

class debugger_entry {
 public:
  debugger_entry(std::size_t, const thread_registry&, const void*) noexcept {}
};

}  // namespace ldb::detail
