// Linked stacks. A thread starts on a small chunk, and x86_64/morestack.S links others for the calls that need them.
//
// A link takes its chunk from the shelves of the worker that it is on, and the return puts it on those of the worker
// that it is on then. An empty shelf is filled from the pool at once. A full one is left until its worker next tidies.
#pragma once

#include <cstddef>
#include <ldb/detail/intrusive_list.hpp>
#include <mutex>

#include "stacks/linked/chunk_pool.hpp"
#include "stacks/linked/shelves.hpp"
#include "stacks/spare_reservations.hpp"

namespace ldb::detail {

class linked_pool {
 public:
  // Ends the process if the program has not been through the post-link step.
  explicit linked_pool(const stack_settings& settings);

  stack_usage usage() const;

  // What a started thread is taken to cost, beside its deeper frames; and the chunks that workers and threads have.
  static constexpr std::int64_t least_thread_bytes = 1024;
  std::int64_t taken_bytes() const noexcept { return chunks_.taken_bytes(); }

  void reserve(std::size_t count);  // throws std::system_error, naming the limit
  void unreserve(std::size_t count) noexcept;

  // For a worker's loop.
  void trim(instant now) noexcept { chunks_.trim(now); }
  instant next_trim() const noexcept { return chunks_.next_trim(); }

  // For a signal handler: whether the thread that started on `stack` has run into a guard.
  static bool is_overflow(stack_bounds stack, const void* fault) noexcept;
  stack_problem overflow_problem() const noexcept;

 private:
  friend linked_cache;

  const stack_settings settings_;
  chunk_pool chunks_;

  mutable std::mutex mutex_;  // guards the list, and so keeps the shelves of those in it alive
  intrusive_list<linked_cache> running_;
};

class linked_cache : public list_link {
 public:
  explicit linked_cache(linked_pool& pool);

  // On the worker's kernel thread, before and after all else. It zeroes `alarm` whenever a stack takes from the pool.
  void attach(std::int32_t* alarm) noexcept;
  void detach() noexcept;

  // Shows `visit` the ranges of addresses that the running thread's frames take, innermost first, while it gives true.
  // None if the pointer is elsewhere. Another kernel thread may call it, so headers go through `read`, which must
  // survive a stale address.
  template <typename Read, typename Visit>
  void visit_frames(std::uintptr_t stack_pointer, std::uintptr_t, Read read, Visit visit) const noexcept {
    auto top = reinterpret_cast<std::uintptr_t>(__atomic_load_n(&shelves_->current, __ATOMIC_RELAXED));
    chunk header{};
    if (top == 0 || !read(top, header)) return;
    while (stack_pointer <= top && stack_pointer + slack_bytes >= header.limit && visit(stack_pointer, top)) {
      const std::size_t depth = header.depth;
      top = reinterpret_cast<std::uintptr_t>(header.link);
      if (top == 0 || !read(top, header)) return;
      stack_pointer = top - (depth - header.depth);
    }
  }

  void reserve() { reservations_.take(pool_); }

  // The next switch on this worker must be the one that starts the thread.
  stack_bounds take() noexcept {
    chunk& first = take_chunk(first_class);
    first.link = nullptr;
    first.depth = 0;
    shelves_->starting = &first;
    return first.bounds();
  }

  // Ends the stack's reservation too.
  void give(std::byte* low) noexcept {
    shelf& firsts = shelves_->by_class[first_class];
    if (firsts.count() == most_first_chunks) [[unlikely]]
      give_back_first_chunks();
    auto* const first = reinterpret_cast<chunk*>(low + first_header_offset_);
    first->link = std::exchange(firsts.top, first);
    firsts.given.store(firsts.given.load(relaxed) + 1, relaxed);
    reservations_.give(pool_);
  }

  // For a worker's loop. Gives the pool what the shelves hold too many of, for other workers or for the kernel.
  void tidy() noexcept;

  // For the assembly, on the scratch stack.
  void restock(unsigned size_class) noexcept;
  void* link_for_alloca(std::byte* stack_pointer, std::size_t bytes) noexcept;
  [[noreturn]] void abort_too_deep() const noexcept;

  void forget_after_fork() noexcept { pool_.chunks_.forget_after_fork(); }

 private:
  friend linked_pool;

  static constexpr std::int64_t most_first_chunks = 64;

  chunk& take_chunk(unsigned size_class) noexcept {
    shelf& from = shelves_->by_class[size_class];
    if (from.top == nullptr) [[unlikely]]
      restock_unlinked(size_class);
    from.taken.store(from.taken.load(relaxed) + 1, relaxed);
    return *std::exchange(from.top, from.top->link);
  }

  void restock_unlinked(unsigned size_class) noexcept;
  void give_back_first_chunks() noexcept;
  void give_back(unsigned size_class, std::int64_t kept) noexcept;
  std::int64_t most_kept(unsigned size_class) const noexcept;
  [[noreturn]] void abort_thread(const stack_problem& problem) const noexcept;

  linked_pool& pool_;
  worker_shelves* shelves_ = nullptr;
  std::int32_t* alarm_ = nullptr;
  const std::size_t first_header_offset_;
  spare_reservations<linked_pool> reservations_;
  mapping scratch_;
};

}  // namespace ldb::detail
