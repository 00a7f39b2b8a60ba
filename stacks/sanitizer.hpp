// Tells AddressSanitizer and ThreadSanitizer about switches. Their functions are weak symbols, so the one library
// serves programs with a sanitizer and without.
#pragma once

#include "stacks/context.hpp"

namespace ldb::detail {

bool sanitizer_is_present() noexcept;

// What the sanitizers know of one stack.
class sanitizer_fiber {
 public:
  void adopt_native_stack() noexcept;
  void create(stack_bounds stack) noexcept;
  void destroy() noexcept;  // from another stack

  // ldb_switch, from this fiber to `target`.
  transfer switch_to(const sanitizer_fiber& target, void* context, context_entry* data) noexcept;
  [[noreturn]] static void exit_to(const sanitizer_fiber& target, void* context, context_entry* data) noexcept;

  // The first thing that a new fiber does.
  static void arrive_new() noexcept;

 private:
  stack_bounds stack_;
  void* thread_sanitizer_fiber_ = nullptr;
};

}  // namespace ldb::detail
