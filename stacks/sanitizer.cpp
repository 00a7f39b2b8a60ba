#include "stacks/sanitizer.hpp"

#include <cstdlib>

// NOLINTBEGIN(bugprone-reserved-identifier): the sanitizers chose these names
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** fake_stack, const void* bottom, std::size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* fake_stack, const void** old_bottom, std::size_t* old_size);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* start, std::size_t size);
[[gnu::weak]] void* __tsan_get_current_fiber();
[[gnu::weak]] void* __tsan_create_fiber(unsigned flags);
[[gnu::weak]] void __tsan_destroy_fiber(void* fiber);
[[gnu::weak]] void __tsan_switch_to_fiber(void* fiber, unsigned flags);
}
// NOLINTEND(bugprone-reserved-identifier)

namespace ldb::detail {
namespace {

bool checks_addresses() noexcept { return __asan_unpoison_memory_region != nullptr; }
bool checks_threads() noexcept { return __tsan_switch_to_fiber != nullptr; }

}  // namespace

bool sanitizer_is_present() noexcept { return checks_addresses() || checks_threads(); }

void sanitizer_fiber::adopt_native_stack() noexcept {
  stack_ = native_stack_bounds();
  if (checks_threads()) thread_sanitizer_fiber_ = __tsan_get_current_fiber();
}

[[gnu::noinline]] void sanitizer_fiber::create(stack_bounds stack) noexcept {
  stack_ = stack;
  if (checks_threads()) thread_sanitizer_fiber_ = __tsan_create_fiber(0);
}

[[gnu::noinline]] void sanitizer_fiber::destroy() noexcept {
  if (checks_threads()) __tsan_destroy_fiber(thread_sanitizer_fiber_);
  // The frames that made the last switch never returned, so their red zones are still marked.
  if (checks_addresses()) __asan_unpoison_memory_region(stack_.low, stack_.size());
}

[[gnu::noinline]] transfer sanitizer_fiber::switch_to(const sanitizer_fiber& target, void* context,
                                                      context_entry* data) noexcept {
  void* fake_stack = nullptr;
  if (checks_addresses()) __sanitizer_start_switch_fiber(&fake_stack, target.stack_.low, target.stack_.size());
  if (checks_threads()) __tsan_switch_to_fiber(target.thread_sanitizer_fiber_, 0);
  const transfer arrived = ldb_switch(context, data);
  if (checks_addresses()) __sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr);
  return arrived;
}

[[gnu::noinline]] void sanitizer_fiber::exit_to(const sanitizer_fiber& target, void* context,
                                                context_entry* data) noexcept {
  if (checks_addresses()) __sanitizer_start_switch_fiber(nullptr, target.stack_.low, target.stack_.size());
  if (checks_threads()) __tsan_switch_to_fiber(target.thread_sanitizer_fiber_, 0);
  ldb_switch(context, data);
  std::abort();
}

void sanitizer_fiber::arrive_new() noexcept {
  if (checks_addresses()) __sanitizer_finish_switch_fiber(nullptr, nullptr, nullptr);
}

}  // namespace ldb::detail
