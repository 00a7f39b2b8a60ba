// libldbrt-malloc: mimalloc as the program's allocator, with a count of the bytes in use.
//
// operator new stays libstdc++'s, on top of this: mimalloc's own aborts where it should throw. And strdup and its kin
// stay the C library's. Both come before mimalloc in the search for symbols, as only this library names that.
#include <malloc.h>
#include <mimalloc.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "base/heap_meter.hpp"

namespace {

using namespace ldb::detail;

constexpr std::int64_t most_pending_bytes = 64 << 10;

constinit thread_local own_heap own [[gnu::tls_model("initial-exec")]];

// mimalloc keeps free memory for each kernel thread apart, and for a while. Near a limit that is too much.
void be_frugal(bool is_wanted) noexcept {
  struct delay {
    mi_option_t option;
    long frugal_ms;
    long usual_ms = mi_option_get(option);
  };
  static const std::array<delay, 3> delays{
      {{mi_option_decommit_delay, 2}, {mi_option_decommit_extend_delay, 0}, {mi_option_segment_decommit_delay, 10}}};
  static atomic<bool> is_frugal{false};
  if (is_frugal.load(relaxed) == is_wanted || is_frugal.exchange(is_wanted, relaxed) == is_wanted) return;
  for (const delay& each : delays)
    mi_option_set(each.option, is_wanted ? std::min(each.frugal_ms, each.usual_ms) : each.usual_ms);
}

}  // namespace

extern "C" {
alignas(cache_line_bytes) constinit heap_meter ldb_heap_meter_1{.of_caller = []() noexcept { return &own; },
                                                                .be_frugal = be_frugal};
}

namespace {

void report() noexcept {
  const std::int64_t change = std::exchange(own.pending, 0);
  own.reported += change;
  ldb_heap_meter_1.bytes.fetch_add(change, relaxed);
  if (change > 0 && own.alarm != nullptr) *own.alarm = 0;
}

// Otherwise each kernel thread that ends would leave the total a little further off.
void report_at_thread_exit() noexcept {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  static pthread_key_t key;
  static bool has_key = false;
  pthread_once(&once, [] {
    has_key = pthread_key_create(&key, [](void*) {
                own.most_pending = 0;
                report();
              }) == 0;
  });
  if (has_key && pthread_setspecific(key, &own) == 0) own.most_pending = most_pending_bytes;
}

[[gnu::cold, gnu::noinline]] void report_pending() noexcept {
  report();
  if (!std::exchange(own.is_known, true)) report_at_thread_exit();
}

void count(std::int64_t change) noexcept {
  own.pending += change;
  if (std::abs(own.pending) > own.most_pending) [[unlikely]]
    report_pending();
}

std::int64_t size_of(const void* block) noexcept { return static_cast<std::int64_t>(mi_usable_size(block)); }

void* counted(void* block) noexcept {
  count(size_of(block));
  return block;
}

template <typename Resize>
void* resized(void* block, Resize resize) noexcept {
  const std::int64_t before = size_of(block);
  void* const moved = resize();
  if (moved != nullptr) count(size_of(moved) - before);
  return moved;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved
extern "C" {

void* malloc(std::size_t bytes) noexcept { return counted(mi_malloc(bytes)); }
void* calloc(std::size_t items, std::size_t bytes) noexcept { return counted(mi_calloc(items, bytes)); }
void* valloc(std::size_t bytes) noexcept { return counted(mi_valloc(bytes)); }
void* pvalloc(std::size_t bytes) noexcept { return counted(mi_pvalloc(bytes)); }
void* memalign(std::size_t alignment, std::size_t bytes) noexcept { return counted(mi_memalign(alignment, bytes)); }

void* aligned_alloc(std::size_t alignment, std::size_t bytes) noexcept {
  return counted(mi_aligned_alloc(alignment, bytes));
}

int posix_memalign(void** block, std::size_t alignment, std::size_t bytes) noexcept {
  const int error = mi_posix_memalign(block, alignment, bytes);
  if (error == 0) counted(*block);
  return error;
}

void* realloc(void* block, std::size_t bytes) noexcept {
  return resized(block, [&] { return mi_realloc(block, bytes); });
}

void* reallocarray(void* block, std::size_t items, std::size_t bytes) noexcept {
  return resized(block, [&] { return mi_reallocarray(block, items, bytes); });
}

void free(void* block) noexcept {
  count(-size_of(block));
  mi_free(block);
}

std::size_t malloc_usable_size(void* block) noexcept { return mi_usable_size(block); }

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
