#include "stacks/linked/linked_pool.hpp"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdio>

#include "base/check.hpp"
#include "base/fork.hpp"
#include "base/service_thread.hpp"
#include "base/x86_64/cpu.hpp"
#include "stacks/linked/stamp.hpp"

namespace ldb::detail {

extern "C" {
[[gnu::used, gnu::visibility("hidden")]] constinit thread_local worker_shelves ldb_worker_shelves{};
[[gnu::visibility("hidden")]] extern const link_stamp ldb_stamp;

[[gnu::visibility("hidden")]] void ldb_set_current(chunk* linked) noexcept;
[[gnu::visibility("hidden")]] void* ldb_call_unlinked(void* first, std::size_t second,
                                                      void* (*function)(void*, std::size_t)) noexcept;

// The assembly calls these.
[[gnu::used, gnu::visibility("hidden")]] void ldb_restock(unsigned size_class) noexcept {
  ldb_shelves()->owner->restock(size_class);
}

[[gnu::used, gnu::visibility("hidden")]] void* ldb_link_for_alloca(std::byte* stack_pointer,
                                                                   std::size_t bytes) noexcept {
  return ldb_shelves()->owner->link_for_alloca(stack_pointer, bytes);
}

[[gnu::used, gnu::visibility("hidden")]] void ldb_abort_too_deep() noexcept { ldb_shelves()->owner->abort_too_deep(); }
}

namespace {

constexpr std::size_t scratch_bytes = 256 << 10;
constexpr std::size_t least_alloca_chunk_bytes = 128 << 10;

// A worker keeps about this much of each class, and a few chunks for foreign code, which mostly touches little of them.
constexpr std::size_t shelf_bytes = 256 << 10;
constexpr std::int64_t most_chunks_on_a_shelf = 64;
constexpr std::size_t foreign_shelf_bytes = 2 << 20;

// The thread that forked goes on in the child, on its worker's shelves.
const in_forked_child forget_other_workers_chunks{[] {
  if (linked_cache* const cache = ldb_shelves()->owner) cache->forget_after_fork();
}};

template <typename Function>
void call_unlinked(Function function) noexcept {
  ldb_call_unlinked(&function, 0, [](void* called, std::size_t) -> void* {
    (*static_cast<Function*>(called))();
    return nullptr;
  });
}

const std::byte* low_end_of_first_chunk() noexcept {
  const chunk* piece = ldb_shelves()->current;
  while (piece != nullptr && piece->link != nullptr) piece = piece->link;
  return piece != nullptr ? piece->bounds().low : nullptr;
}

std::size_t stamped_first_chunk_bytes() noexcept {
  LDB_CHECK(ldb_stamp.is_done != 0,
            "this program holds the runtime for linked stacks, but has not been through the step after the link, and "
            "would crash. Link it again with ldb-c++");
  return ldb_stamp.first_chunk_bytes;
}

}  // namespace

linked_pool::linked_pool(const stack_settings& settings)
    : settings_{settings}, chunks_{settings, stamped_first_chunk_bytes()} {}

stack_usage linked_pool::usage() const {
  stack_usage found;
  std::int64_t shelved = 0;
  call_unlinked([&] {
    const std::lock_guard lock{mutex_};
    found = chunks_.usage();
    for (const linked_cache* cache = running_.front(); cache != nullptr; cache = running_.after(*cache)) {
      for (unsigned size_class = 0; const shelf& each : cache->shelves_->by_class) {
        shelved += each.count();
        if (size_class++ != first_class) found.links += static_cast<std::uint64_t>(each.taken.load(relaxed));
      }
    }
  });
  // The other workers did not stand still for the count.
  const auto spare = static_cast<std::uint64_t>(std::clamp(shelved, {}, static_cast<std::int64_t>(found.chunks)));
  found.chunks -= spare;
  found.spare_chunks += spare;
  return found;
}

[[gnu::cold, gnu::noinline]] void linked_pool::reserve(std::size_t count) {
  bool reserved = false;
  call_unlinked([&] { reserved = chunks_.reserve(count); });
  if (!reserved) throw_out_of_memory();
}

[[gnu::cold, gnu::noinline]] void linked_pool::unreserve(std::size_t count) noexcept {
  call_unlinked([&] { chunks_.unreserve(count); });
}

bool linked_pool::is_overflow(stack_bounds stack, const void* fault) noexcept {
  return stack.low == low_end_of_first_chunk() && is_in_guard_under(ldb_shelves()->current->bounds().low, fault);
}

stack_problem linked_pool::overflow_problem() const noexcept {
  stack_problem problem{};
  const std::size_t bytes = ldb_shelves()->current->bounds().size();
  if (bytes < 2 * settings_.stack_bytes - page_bytes) {
    std::snprintf(problem.data(), problem.size(),
                  "overran a chunk of %zu bytes. Inline assembly or a library used stack that ldb-c++ did not know "
                  "of; build with --ldb-stacks=guarded",
                  bytes + sizeof(chunk));
  } else {
    std::snprintf(problem.data(), problem.size(),
                  "needs more than %zu KiB in a library, or in code that ldb-c++ did not compile. Look for endless "
                  "recursion or a huge local variable there, or raise LDB_STACK",
                  settings_.stack_bytes >> 10);
  }
  return problem;
}

linked_cache::linked_cache(linked_pool& pool)
    : pool_{pool},
      first_header_offset_{pool.chunks_.chunk_bytes(first_class) - sizeof(chunk)},
      scratch_{scratch_bytes} {
  if (!scratch_) throw_out_of_memory();
  pool_.reserve(most_first_chunks);
}

void linked_cache::attach(std::int32_t* alarm) noexcept {
  alarm_ = alarm;
  shelves_ = ldb_shelves();
  shelves_->most_bytes = pool_.settings_.most_bytes;
  shelves_->foreign_room = pool_.settings_.stack_bytes;
  shelves_->scratch = scratch_.data() + scratch_.size();
  shelves_->roomy_shelf = class_for(2 * pool_.settings_.stack_bytes) * sizeof(shelf);
  shelves_->has_xsave = cpu_has_xsave();
  shelves_->owner = this;
  restock(foreign_class);  // which also finds out how this kernel guards
  const std::lock_guard lock{pool_.mutex_};
  pool_.running_.push_back(*this);
}

void linked_cache::detach() noexcept {
  const std::lock_guard lock{pool_.mutex_};
  pool_.running_.remove(*this);
  shelves_->owner = nullptr;
}

std::int64_t linked_cache::most_kept(unsigned size_class) const noexcept {
  if (size_class == first_class) return most_first_chunks;
  if (size_class == foreign_class)
    return std::max<std::int64_t>(
        static_cast<std::int64_t>(foreign_shelf_bytes / pool_.chunks_.chunk_bytes(size_class)), 1);
  return std::min(static_cast<std::int64_t>(shelf_bytes >> size_class), most_chunks_on_a_shelf);
}

void linked_cache::restock(unsigned size_class) noexcept {
  // A chunk is less than twice the size of the frame that it is for, or else small.
  if (size_class >= least_sized_class && pool_.chunks_.chunk_bytes(size_class) / 2 > shelves_->most_bytes + shelf_bytes)
    abort_too_deep();

  // Any computation may come here, and a handler may jump out of any computation; but not with the pool's lock.
  const signals_blocked meanwhile;
  const int saved_errno = errno;
  const auto wanted = static_cast<std::size_t>(std::max<std::int64_t>(most_kept(size_class) / 2, 1));
  const chunk_list fresh = pool_.chunks_.take(size_class, wanted);
  if (fresh.count == 0) {
    stack_problem problem{};
    std::snprintf(problem.data(), problem.size(),
                  "needs another %zu KiB, which the kernel refuses. Look at RLIMIT_AS, vm.overcommit_memory and, "
                  "before Linux 6.13, vm.max_map_count",
                  pool_.chunks_.chunk_bytes(size_class) >> 10);
    abort_thread(problem);
  }
  if (size_class != first_class) *alarm_ = 0;
  shelf& empty = shelves_->by_class[size_class];
  empty.top = fresh.first;
  empty.stocked.store(empty.stocked.load(relaxed) + static_cast<std::int64_t>(fresh.count), relaxed);
  errno = saved_errno;
}

[[gnu::cold, gnu::noinline]] void linked_cache::restock_unlinked(unsigned size_class) noexcept {
  call_unlinked([&] { restock(size_class); });
}

void linked_cache::give_back(unsigned size_class, std::int64_t kept) noexcept {
  constexpr int most_under_one_lock = 256;
  shelf& full = shelves_->by_class[size_class];
  chunk** end = &full.top;
  std::int64_t found = 0;  // the count may be off, after a handler jumped out of a link
  for (; found < kept && *end != nullptr; ++found) end = &(*end)->link;
  full.stocked.store(full.stocked.load(relaxed) - (full.count() - found), relaxed);
  for (chunk* rest = std::exchange(*end, nullptr); rest != nullptr;) {
    chunk* last = rest;
    for (int count = 1; count < most_under_one_lock && last->link != nullptr; ++count) last = last->link;
    pool_.chunks_.give(std::exchange(rest, std::exchange(last->link, nullptr)));
  }
}

[[gnu::cold, gnu::noinline]] void linked_cache::give_back_first_chunks() noexcept {
  call_unlinked([&] { give_back(first_class, most_first_chunks / 2); });
}

void linked_cache::tidy() noexcept {
  for (std::uint64_t classes = pool_.chunks_.classes_in_use(); classes != 0; classes &= classes - 1) {
    const auto size_class = static_cast<unsigned>(std::countr_zero(classes));
    if (const std::int64_t most = most_kept(size_class); shelves_->by_class[size_class].count() > most)
      give_back(size_class, most / 2);
  }
}

void* linked_cache::link_for_alloca(std::byte* stack_pointer, std::size_t bytes) noexcept {
  chunk& previous = *shelves_->current;
  const std::size_t depth = previous.depth + static_cast<std::size_t>(previous.bounds().high - stack_pointer);
  if (bytes > shelves_->most_bytes || depth + bytes > shelves_->most_bytes) abort_too_deep();

  // The compiler may take the bytes above the stack pointer to be its own, for the arguments of calls.
  const std::size_t reserve = ldb_stamp.alloca_reserve_bytes;
  chunk& added = take_chunk(class_for(std::max(bytes + 2 * reserve + page_bytes, least_alloca_chunk_bytes)));
  added.link = &previous;
  added.depth = depth;
  ldb_set_current(&added);
  std::byte* const highest = added.bounds().high - reserve;
  return highest - static_cast<std::size_t>(highest - stack_pointer) % page_bytes;  // aligned as it was
}

void linked_cache::abort_too_deep() const noexcept {
  const std::size_t most = shelves_->most_bytes;
  const bool in_mebibytes = most % (1 << 20) == 0;
  stack_problem problem{};
  std::snprintf(problem.data(), problem.size(),
                "needs more than its %zu %s. Look for endless recursion or a huge local variable, or raise "
                "LDB_MAX_STACK",
                most >> (in_mebibytes ? 20 : 10), in_mebibytes ? "MiB" : "KiB");
  abort_thread(problem);
}

void linked_cache::abort_thread(const stack_problem& problem) const noexcept {
  pool_.settings_.abort_thread(low_end_of_first_chunk(), problem);
  std::abort();
}

}  // namespace ldb::detail
