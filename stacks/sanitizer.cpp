#include "stacks/sanitizer.hpp"

#include <link.h>
#include <sys/mman.h>

#include <cstdlib>
#include <span>

#include "base/check.hpp"
#include "base/mapping.hpp"
#include "base/race_detector.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the sanitizers chose these names
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** fake_stack, const void* bottom, std::size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* fake_stack, const void** old_bottom, std::size_t* old_size);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* start, std::size_t size);
[[gnu::weak]] void __lsan_register_root_region(const void* start, std::size_t size);
[[gnu::weak]] void __lsan_unregister_root_region(const void* start, std::size_t size);
[[gnu::weak]] void* __tsan_get_current_fiber();
[[gnu::weak]] void* __tsan_create_fiber(unsigned flags);
[[gnu::weak]] void __tsan_destroy_fiber(void* fiber);
[[gnu::weak]] void __tsan_switch_to_fiber(void* fiber, unsigned flags);
[[gnu::weak]] void __tsan_set_fiber_name(void* fiber, const char* name);
[[gnu::weak]] void AnnotateBenignRaceSized(const char* file, int line, const volatile void* start, std::size_t size,
                                           const char* description);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace ldb::detail {
namespace {

bool checks_addresses() noexcept { return __asan_unpoison_memory_region != nullptr; }
bool checks_threads() noexcept { return __tsan_switch_to_fiber != nullptr; }
bool checks_leaks() noexcept { return __lsan_register_root_region != nullptr; }

// An instrumented library needs its switches ordered, for each hands the worker's state to the next thread.
[[gnu::always_inline]] inline void switch_thread_sanitizer_to(void* fiber) noexcept {
  constexpr unsigned without_order = 1;
  __tsan_switch_to_fiber(fiber, race_detector::is_told() ? without_order : 0);
}

// A worker's threads take turns with its thread_local variables, errno among them.
void excuse_thread_locals() noexcept {
  const auto excuse = [](dl_phdr_info* module, std::size_t, void*) {
    for (const ElfW(Phdr) & segment : std::span{module->dlpi_phdr, module->dlpi_phnum})
      if (segment.p_type == PT_TLS && module->dlpi_tls_data != nullptr)
        AnnotateBenignRaceSized("", 0, module->dlpi_tls_data, segment.p_memsz, "a worker's thread_local variables");
    return 0;
  };
  dl_iterate_phdr(excuse, nullptr);
}

}  // namespace

bool sanitizer_is_present() noexcept { return checks_addresses() || checks_threads() || checks_leaks(); }

void* make_sanitizer_thread(const char* name) noexcept {
  void* const made = __tsan_create_fiber(0);
  if (*name != '\0') __tsan_set_fiber_name(made, name);
  return made;
}

void sanitizer_fiber::adopt_native_stack() noexcept {
  stack_ = native_stack_bounds();
  if (checks_threads()) thread_sanitizer_fiber_ = __tsan_get_current_fiber();
  if (race_detector::is_told()) excuse_thread_locals();
}

// It offers no call for that, but it forgets whatever is mapped anew.
[[gnu::noinline]] void sanitizer_fiber::renew(stack_bounds stack) noexcept {
  if (!race_detector::is_told()) return;
  const race_detector::hidden own_work;
  const std::size_t size = round_up(stack.size(), page_bytes);
  constexpr int flags = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  LDB_CHECK(mmap(stack.low, size, PROT_READ | PROT_WRITE, flags, -1, 0) != MAP_FAILED,
            "the kernel has no memory for a stack under ThreadSanitizer");
  madvise(stack.low, size, MADV_NOHUGEPAGE);
}

[[gnu::noinline]] void sanitizer_fiber::create(stack_bounds stack, void* thread) noexcept {
  stack_ = stack;
  thread_sanitizer_fiber_ = thread;
  if (checks_leaks()) __lsan_register_root_region(stack_.low, rooted_bytes());
}

[[gnu::noinline]] void sanitizer_fiber::destroy() noexcept {
  if (checks_threads()) __tsan_destroy_fiber(thread_sanitizer_fiber_);
  if (checks_leaks()) __lsan_unregister_root_region(stack_.low, rooted_bytes());
  // The frames that made the last switch never returned, so their red zones are still marked.
  if (checks_addresses()) __asan_unpoison_memory_region(stack_.low, stack_.size());
}

[[gnu::noinline]] transfer sanitizer_fiber::switch_to(const sanitizer_fiber& target, void* context,
                                                      context_entry* data) noexcept {
  void* fake_stack = nullptr;
  if (checks_addresses()) __sanitizer_start_switch_fiber(&fake_stack, target.stack_.low, target.stack_.size());
  if (checks_threads()) switch_thread_sanitizer_to(target.thread_sanitizer_fiber_);
  const transfer arrived = ldb_switch(context, data);
  if (checks_addresses()) __sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr);
  return arrived;
}

[[gnu::noinline]] void sanitizer_fiber::exit_to(const sanitizer_fiber& target, void* context,
                                                context_entry* data) noexcept {
  if (checks_addresses()) __sanitizer_start_switch_fiber(nullptr, target.stack_.low, target.stack_.size());
  if (checks_threads()) switch_thread_sanitizer_to(target.thread_sanitizer_fiber_);
  ldb_switch(context, data);
  std::abort();
}

// What a thread that is parked at the exit points to is no leak. Its state lies above the stack, in the same page.
std::size_t sanitizer_fiber::rooted_bytes() const noexcept { return round_up(stack_.size(), page_bytes); }

void sanitizer_fiber::arrive_new() noexcept {
  if (checks_addresses()) __sanitizer_finish_switch_fiber(nullptr, nullptr, nullptr);
}

}  // namespace ldb::detail
