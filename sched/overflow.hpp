// Turns the end of a stack into a message that names the thread.
#pragma once

#include "base/mapping.hpp"
#include "stacks/settings.hpp"

namespace ldb::detail {

// Handles SIGSEGV, unless the program or a sanitizer already does. Any other fault ends the process as before.
void report_stack_overflows() noexcept;

// For stack_settings::abort_thread.
[[noreturn]] void abort_thread_on(const std::byte* stack_low, const stack_problem& problem) noexcept;

// Gives the calling kernel thread somewhere to run that handler, and with linked stacks every other.
class signal_stack {
 public:
  signal_stack() noexcept;
  signal_stack(const signal_stack&) = delete;
  signal_stack& operator=(const signal_stack&) = delete;
  ~signal_stack();

 private:
  mapping memory_;
};

}  // namespace ldb::detail
