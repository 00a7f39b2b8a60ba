#include "stacks/linked/chunk_pool.hpp"

#include <algorithm>
#include <new>
#include <span>
#include <utility>

#include "base/fork.hpp"

namespace ldb::detail {
namespace {

constexpr std::size_t least_span_bytes = 32 << 10;
constexpr std::size_t least_guarded_bytes = 32 << 10;  // no less room is ever promised to foreign code
constexpr std::size_t region_bytes = 4 << 20;
constexpr std::size_t last_resort_bytes = 32 << 20;

constexpr std::size_t touched_foreign_bytes = 16 << 10;  // a guess, for the count of memory

constexpr std::size_t always_warm_bytes = 512 << 10;  // of each class
constexpr std::int64_t chunk_trim_period = 250 * millisecond;
constexpr std::size_t bytes_per_trim = 1 << 20;  // or one larger span; a trim holds up its worker and the pool
constexpr std::int64_t chunk_trim_pause = 100 * microsecond;

}  // namespace

// It stands at the start of its own mapping. Its spans' records follow, and then the spans.
struct chunk_region : list_link {
  std::span<chunk_span> spans() noexcept { return {reinterpret_cast<chunk_span*>(this + 1), span_count}; }

  mapping memory;
  std::size_t span_count = 0;
  std::size_t warm_spans = 0;
};

chunk_pool::chunk_pool(const stack_settings& settings, std::size_t first_chunk_bytes) noexcept
    : guards_{settings.guards} {
  for (unsigned size_class = 0; size_class < class_count; ++size_class) {
    size_class_state& state = classes_[size_class];
    // Foreign code gets twice its room, so that what it calls back can call it again in the same chunk.
    state.chunk_bytes = size_class == first_class     ? round_up(first_chunk_bytes, chunk_alignment)
                        : size_class == foreign_class ? round_up(2 * settings.stack_bytes, page_bytes)
                                                      : std::size_t{1} << std::max(size_class, least_sized_class);
    state.has_guards = settings.guard_every_chunk || state.chunk_bytes >= least_guarded_bytes;
    state.span_bytes = state.has_guards ? round_up(state.chunk_bytes, page_bytes) : least_span_bytes;
    state.chunks_per_span = state.has_guards ? 1 : static_cast<std::uint32_t>(least_span_bytes / state.chunk_bytes);
  }
}

chunk_pool::~chunk_pool() {
  while (chunk_region* const region = regions_.pop_front()) const mapping unmapped = std::move(region->memory);
}

bool chunk_pool::add_region(size_class_state& state) noexcept {
  const std::size_t under = state.has_guards ? guard_bytes : 0;
  const std::size_t stride = under + state.span_bytes;
  const std::size_t count = std::max<std::size_t>(region_bytes / stride, 1);
  const std::size_t records_bytes = round_up(sizeof(chunk_region) + count * sizeof(chunk_span), page_bytes);

  mapping memory{records_bytes + count * stride};
  if (!memory) return false;
  madvise(memory.data(), memory.size(), MADV_NOHUGEPAGE);  // one chunk in use would keep a huge page
  std::byte* const start = memory.data();
  auto* const region = ::new (start) chunk_region{{}, std::move(memory), count};
  regions_.push_back(*region);
  for (std::size_t index = 0; index < count; ++index) {
    auto* const span = ::new (&region->spans()[index]) chunk_span;
    span->region = region;
    span->start = start + records_bytes + index * stride + under;
    state.cold.push_back(*span);
  }
  state.spans += count;
  return true;
}

void chunk_pool::cool_down(size_class_state& state, chunk_span& span) noexcept {
  state.all_free.remove(span);
  state.cold.push_front(span);
  --state.all_free_spans;
  --state.warm_spans;

  chunk_region& region = *span.region;
  const bool is_promised =
      &state == &classes_[first_class] && (state.spans - region.span_count) * state.chunks_per_span < reserved_;
  if (--region.warm_spans > 0 || is_promised) {
    madvise(span.start, state.span_bytes, MADV_DONTNEED);
    return;
  }
  for (chunk_span& each : region.spans()) state.cold.remove(each);
  state.spans -= region.span_count;
  regions_.remove(region);
  const mapping unmapped = std::move(region.memory);
}

bool chunk_pool::guard(chunk_span& span) noexcept {
  if (span.is_guarded) return true;
  span.is_guarded = install_guard(span.start - guard_bytes, guards_);
  if (span.is_guarded || guards_ == guard_method::mprotect) return span.is_guarded;
  guards_ = guard_method::mprotect;
  return guard(span);
}

chunk_span* chunk_pool::warm_up(unsigned size_class) noexcept {
  size_class_state& state = classes_[size_class];
  if (state.cold.empty() && !add_region(state)) {
    last_resort_ = mapping{};
    if (!add_region(state)) return nullptr;
  }
  if (state.has_guards && !guard(*state.cold.front())) return nullptr;

  chunk_span& span = *state.cold.pop_front();
  span.free = nullptr;
  span.free_count = state.chunks_per_span;
  for (std::size_t index = state.chunks_per_span; index-- > 0;) {
    std::byte* const low = span.start + index * state.chunk_bytes;
    const std::uintptr_t limit = reinterpret_cast<std::uintptr_t>(low) + slack_bytes + size_class;
    span.free = ::new (low + state.chunk_bytes - sizeof(chunk)) chunk{span.free, limit, 0, &span};
  }
  ++state.warm_spans;
  ++span.region->warm_spans;
  return &span;
}

bool chunk_pool::reserve(std::size_t count) noexcept {
  const std::lock_guard lock{mutex_};
  size_class_state& state = classes_[first_class];
  while (state.spans * state.chunks_per_span < reserved_ + count) {
    if (!last_resort_) last_resort_ = mapping{last_resort_bytes};
    if (!last_resort_ || !add_region(state)) return false;
  }
  reserved_ += count;
  return true;
}

void chunk_pool::unreserve(std::size_t count) noexcept {
  const std::lock_guard lock{mutex_};
  reserved_ -= count;
}

void chunk_pool::count_taken(unsigned size_class, std::int64_t chunks) noexcept {
  size_class_state& state = classes_[size_class];
  state.taken_chunks += static_cast<std::size_t>(chunks);
  const std::size_t bytes = size_class == foreign_class ? touched_foreign_bytes : state.chunk_bytes;
  add_as_owner(taken_bytes_, chunks * static_cast<std::int64_t>(bytes));
}

chunk_list chunk_pool::take(unsigned size_class, std::size_t most) noexcept {
  const std::lock_guard lock{mutex_};
  size_class_state& state = classes_[size_class];
  classes_in_use_.store(classes_in_use() | std::uint64_t{1} << size_class, relaxed);

  chunk_list taken;
  chunk** end = &taken.first;
  while (taken.count < most) {
    chunk_span* span = state.partly_free.pop_front();
    if (span == nullptr && (span = state.all_free.pop_front()) != nullptr)
      state.unneeded_spans = std::min(state.unneeded_spans, --state.all_free_spans);
    if (span == nullptr && taken.count == 0) span = warm_up(size_class);
    if (span == nullptr) break;

    for (; taken.count < most && span->free_count > 0; ++taken.count, --span->free_count) {
      *end = std::exchange(span->free, span->free->link);
      end = &(*end)->link;
    }
    if (span->free_count > 0) state.partly_free.push_front(*span);
  }
  *end = nullptr;
  count_taken(size_class, static_cast<std::int64_t>(taken.count));
  return taken;
}

std::size_t chunk_pool::always_warm_spans(const size_class_state& state) noexcept {
  return always_warm_bytes / state.span_bytes;
}

void chunk_pool::give(chunk* first) noexcept {
  if (first == nullptr) return;
  const std::lock_guard lock{mutex_};
  size_class_state& state = classes_[first->size_class()];
  while (first != nullptr) {
    chunk& given = *std::exchange(first, first->link);
    chunk_span& span = *given.span;
    given.link = std::exchange(span.free, &given);
    count_taken(given.size_class(), -1);
    if (++span.free_count < state.chunks_per_span) {
      if (span.free_count == 1) state.partly_free.push_back(span);
      continue;
    }
    if (span.is_linked()) state.partly_free.remove(span);
    state.all_free.push_front(span);
    ++state.all_free_spans;
  }

  if (state.all_free_spans > always_warm_spans(state) && next_trim() == never) {
    for (size_class_state& each : classes_) each.unneeded_spans = each.all_free_spans;
    next_trim_.store(monotonic_now() + chunk_trim_period, relaxed);
  }
}

void chunk_pool::trim(instant now) noexcept {
  const std::unique_lock lock{mutex_, std::try_to_lock};
  if (!lock || now < next_trim()) return;

  std::size_t done_bytes = 0;
  for (size_class_state& state : classes_) {
    for (; state.unneeded_spans > always_warm_spans(state); --state.unneeded_spans) {
      if (done_bytes >= bytes_per_trim) return next_trim_.store(now + chunk_trim_pause, relaxed);
      cool_down(state, static_cast<chunk_span&>(*state.all_free.front()->previous));
      done_bytes += state.span_bytes;
    }
  }

  bool has_surplus = false;
  for (size_class_state& state : classes_) {
    state.unneeded_spans = state.all_free_spans;
    has_surplus |= state.unneeded_spans > always_warm_spans(state);
  }
  next_trim_.store(has_surplus ? now + chunk_trim_period : never, relaxed);
}

stack_usage chunk_pool::usage() const noexcept {
  const std::lock_guard lock{mutex_};
  const size_class_state& first = classes_[first_class];
  stack_usage found{.kind = "linked", .guards = guards_, .stacks = first.warm_spans * first.chunks_per_span};
  for (const size_class_state& state : classes_) {
    found.chunks += state.taken_chunks;
    found.spare_chunks += state.warm_spans * state.chunks_per_span - state.taken_chunks;
  }
  return found;
}

void chunk_pool::forget_after_fork() noexcept {
  start_afresh(mutex_);
  start_afresh(last_resort_);
  regions_ = {};
  for (size_class_state& state : classes_) state.partly_free = state.all_free = state.cold = {};
}

}  // namespace ldb::detail
