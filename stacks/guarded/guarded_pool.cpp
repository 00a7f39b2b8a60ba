#include "stacks/guarded/guarded_pool.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <new>

#include "base/check.hpp"
#include "base/race_detector.hpp"

namespace ldb::detail {
namespace {

constexpr std::size_t stacks_per_slab = 64;

constexpr std::size_t always_warm_stacks = 256;
constexpr std::int64_t trim_period = second;
constexpr std::size_t stacks_per_trim = 32;  // a trim holds up its worker for some tens of microseconds
constexpr std::int64_t trim_pause = 200 * microsecond;

}  // namespace

guarded_pool::guarded_pool(const stack_settings& settings)
    : stack_bytes_{round_up(settings.stack_bytes, page_bytes)}, guards_{settings.guards} {}

stack_usage guarded_pool::usage() const {
  const std::lock_guard lock{mutex_};
  return {.kind = "guarded", .guards = guards_, .stacks = carved_ - cold_count_};
}

stack_problem guarded_pool::overflow_problem() const noexcept {
  stack_problem problem{};
  std::snprintf(problem.data(), problem.size(),
                "needs more than its %zu KiB. Look for endless recursion or a huge local variable, or raise LDB_STACK",
                stack_bytes_ >> 10);
  return problem;
}

[[gnu::cold, gnu::noinline]] void guarded_pool::reserve(std::size_t count) {
  const race_detector::hidden own_work;
  const std::lock_guard lock{mutex_};
  try {
    while (slabs_.size() * stacks_per_slab < reserved_ + count) add_slab();
  } catch (const std::bad_alloc&) {
    throw_out_of_memory();
  }
  reserved_ += count;
}

[[gnu::cold, gnu::noinline]] void guarded_pool::unreserve(std::size_t count) noexcept {
  const race_detector::hidden own_work;
  const std::lock_guard lock{mutex_};
  reserved_ -= count;
}

void guarded_pool::add_slab() {
  const std::size_t total = (slabs_.size() + 1) * stacks_per_slab;
  if (free_.capacity() < total) free_.reserve(2 * total);

  slab added{mapping{stacks_per_slab * stride()}};
  if (!added.memory) throw_out_of_memory("raise that, or lower LDB_STACK");
  std::byte* const start = added.memory.data();
  madvise(start, added.memory.size(), MADV_NOHUGEPAGE);  // a huge page would commit eight whole stacks at one touch

  if (guards_ == guard_method::madvise && !install_guard(start, guards_)) guards_ = guard_method::mprotect;
  added.guarded = guards_ == guard_method::mprotect;
  for (std::size_t index = 0; added.guarded && index < stacks_per_slab; ++index)
    if (!install_guard(start + index * stride(), guards_)) throw_out_of_guards();
  slabs_.push_back(std::move(added));
}

[[gnu::cold, gnu::noinline]] std::size_t guarded_pool::take(std::span<std::byte*> stacks) noexcept {
  const race_detector::hidden own_work;
  std::unique_lock lock{mutex_};
  if (!free_.empty()) {
    const std::size_t count = std::clamp<std::size_t>(warm_count(), 1, stacks.size());
    std::ranges::copy(std::span{free_}.last(count), stacks.begin());
    free_.resize(free_.size() - count);
    cold_count_ = std::min(cold_count_, free_.size());
    unneeded_ = std::min(unneeded_, warm_count());
    add_as_owner(taken_, static_cast<std::int64_t>(count));
    return count;
  }

  LDB_CHECK(carved_ < slabs_.size() * stacks_per_slab, "a thread's stack was not reserved");
  const slab& source = slabs_[carved_ / stacks_per_slab];
  std::byte* const start = source.memory.data() + carved_++ % stacks_per_slab * stride();
  const bool guarded = source.guarded;
  add_as_owner(taken_, 1);
  lock.unlock();

  const int saved_errno = errno;
  LDB_CHECK(guarded || install_guard(start, guard_method::madvise) || install_guard(start, guard_method::mprotect),
            "the kernel has no memory for the guard of a thread's stack");
  errno = saved_errno;
  stacks[0] = start + guard_bytes;
  return 1;
}

void guarded_pool::give(std::span<std::byte* const> stacks) noexcept {
  const race_detector::hidden own_work;
  const std::lock_guard lock{mutex_};
  free_.insert(free_.end(), stacks.begin(), stacks.end());
  add_as_owner(taken_, -std::ssize(stacks));
  if (warm_count() > always_warm_stacks && next_trim() == never) {
    unneeded_ = warm_count();
    next_trim_.store(monotonic_now() + trim_period, relaxed);
  }
}

void guarded_pool::trim(instant now) noexcept {
  const std::unique_lock lock{mutex_, std::try_to_lock};
  if (!lock || now < next_trim()) return;
  for (std::size_t done = 0; done < stacks_per_trim && unneeded_ > always_warm_stacks; ++done, --unneeded_)
    madvise(free_[cold_count_++], stack_bytes_, MADV_DONTNEED);

  if (unneeded_ > always_warm_stacks) return next_trim_.store(now + trim_pause, relaxed);
  unneeded_ = warm_count();
  next_trim_.store(unneeded_ > always_warm_stacks ? now + trim_period : never, relaxed);
}

[[gnu::cold, gnu::noinline]] void guarded_cache::give_back_oldest() noexcept {
  const race_detector::hidden own_work;
  pool_.give(std::span{stacks_}.first(batch));
  std::copy(stacks_.begin() + batch, stacks_.end(), stacks_.begin());
  count_ -= batch;
}

}  // namespace ldb::detail
