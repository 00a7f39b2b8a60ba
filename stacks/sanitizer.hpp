// Tells AddressSanitizer and ThreadSanitizer about stacks and switches. Their functions are weak symbols, so the one
// library serves programs with a sanitizer and without.
#pragma once

#include "stacks/context.hpp"

namespace ldb::detail {

bool sanitizer_is_present() noexcept;

// ThreadSanitizer's record of a new thread, which follows all that the caller has done. A report on that thread shows
// the caller's stack as where it was created.
void* make_sanitizer_thread(const char* name) noexcept;

// What the sanitizers know of one stack.
class sanitizer_fiber {
 public:
  // For a worker's loop.
  void adopt_native_stack() noexcept;

  // Makes ThreadSanitizer forget the stack's last thread. Its contents are lost.
  static void renew(stack_bounds stack) noexcept;

  // `thread` is from make_sanitizer_thread(), or null.
  void create(stack_bounds stack, void* thread) noexcept;
  void destroy() noexcept;  // from another stack

  // ldb_switch, from this fiber to `target`.
  transfer switch_to(const sanitizer_fiber& target, void* context, context_entry* data) noexcept;
  [[noreturn]] static void exit_to(const sanitizer_fiber& target, void* context, context_entry* data) noexcept;

  // The first thing that a new fiber does.
  static void arrive_new() noexcept;

 private:
  std::size_t rooted_bytes() const noexcept;

  stack_bounds stack_;
  void* thread_sanitizer_fiber_ = nullptr;
};

}  // namespace ldb::detail
