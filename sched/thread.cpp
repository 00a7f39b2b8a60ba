#include "sched/thread.hpp"

#include <cstdlib>

#include "base/check.hpp"
#include "base/futex.hpp"
#include "base/mapping.hpp"
#include "profiler/recorder/loaded_modules.hpp"
#include "sched/worker.hpp"

namespace ldb::detail {
namespace {

atomic<trace::thread_id> next_thread_id{1};

struct kernel_thread {
  thread_record record;
  thread_state state;
  futex_signal wake_up;
};

// So it still works in the destructors of other thread_local and static objects.
static_assert(std::is_trivially_destructible_v<kernel_thread>);

void* place_record_before(void* block, std::size_t prefix_bytes) noexcept {
  std::byte* const body = static_cast<std::byte*>(block) + prefix_bytes;
  ::new (body - sizeof(thread_record)) thread_record;
  return body;
}

void* remove_record_before(void* body, std::size_t prefix_bytes) noexcept {
  delete (static_cast<thread_record*>(body) - 1)->notes;
  return static_cast<std::byte*>(body) - prefix_bytes;
}

// An allocator need align a block only for the objects that its size could be an array of.
std::size_t block_bytes(std::size_t task_bytes) noexcept {
  static_assert(record_cache::unit == alignof(thread_record));
  return round_up(sizeof(thread_record) + task_bytes, record_cache::unit);
}

// Blocks come from malloc, whose failure is plain, whatever the program has made of operator new.
void* unless_null(void* block) {
  if (block == nullptr) [[unlikely]]
    throw_out_of_memory();
  return block;
}

std::size_t prefix_for(std::align_val_t alignment) noexcept {
  return round_up(sizeof(thread_record), static_cast<std::size_t>(alignment));
}

}  // namespace

void* task::operator new(std::size_t bytes) {
  worker* const here = worker::current();
  void* const spare = here != nullptr ? here->records().take(block_bytes(bytes)) : nullptr;
  return place_record_before(spare != nullptr ? spare : unless_null(std::malloc(block_bytes(bytes))),
                             sizeof(thread_record));
}

void* task::operator new(std::size_t bytes, std::align_val_t alignment) {
  void* const block = std::aligned_alloc(static_cast<std::size_t>(alignment), prefix_for(alignment) + bytes);
  return place_record_before(unless_null(block), prefix_for(alignment));
}

void task::operator delete(void* memory, std::size_t bytes) noexcept {
  void* const block = remove_record_before(memory, sizeof(thread_record));
  worker* const here = worker::current();
  if (here == nullptr || !here->records().keep(block, block_bytes(bytes))) std::free(block);
}

void task::operator delete(void* memory, std::align_val_t alignment) noexcept {
  std::free(remove_record_before(memory, prefix_for(alignment)));
}

trace::thread_id allocate_thread_ids(std::uint64_t count) noexcept { return next_thread_id.fetch_add(count, relaxed); }

[[gnu::cold, gnu::noinline]] thread_record& kernel_thread_record() noexcept {
  static constinit thread_local kernel_thread self;
  if (self.record.state == nullptr) [[unlikely]] {
    self.record.id = self.state.id = allocate_thread_ids(1);
    self.record.state = &self.state;
    self.record.wake_up = &self.wake_up;
  }
  return self.record;
}

std::string describe(const thread_record& thread) {
  loaded_modules modules;
  modules.refresh();
  std::string text = "thread " + std::to_string(thread.id);
  if (thread.notes != nullptr && !thread.notes->name.empty()) text += " " + in_quotes(thread.notes->name);
  return text + " (spawned at " + modules.describe_call(reinterpret_cast<std::uintptr_t>(thread.spawn_site)) + ")";
}

}  // namespace ldb::detail
