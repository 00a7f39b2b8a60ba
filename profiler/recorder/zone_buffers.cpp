#include "profiler/recorder/zone_buffers.hpp"

#include <algorithm>
#include <mutex>
#include <new>
#include <span>
#include <utility>

namespace ldb::detail {
namespace {

constexpr std::size_t fewest_blocks = 16;
constexpr std::size_t blocks_between_calls_for_the_drain = 64;

constexpr std::int64_t furthest_ahead_ticks = std::int64_t{1} << 38;  // a minute or more

// The time nearest to `near` with the word's lower bits. They wrap after many hours, and the drain is never that late.
// But an edge may be left over from a recording that ended so long ago. If it seems to lie far ahead, it gets time
// zero.
std::uint64_t time_of(std::uint64_t word, std::uint64_t near) noexcept {
  constexpr unsigned code_bits = 64 - zone_word::value_bits;
  const std::int64_t ahead = static_cast<std::int64_t>((word - near) << code_bits) >> code_bits;
  return ahead > furthest_ahead_ticks || ahead < -static_cast<std::int64_t>(near)
             ? 0
             : near + static_cast<std::uint64_t>(ahead);
}

}  // namespace

zone_buffers::zone_buffers(std::size_t bytes) noexcept
    : block_count_{std::max(bytes / sizeof(zone_block), fewest_blocks)}, memory_{block_count_ * sizeof(zone_block)} {}

zone_block* zone_buffers::take(std::uint16_t worker, bool& is_scarce) noexcept {
  if (!memory_ || in_use_.load(relaxed) == block_count_) return nullptr;
  const std::lock_guard guard{lock_};
  if (free_ == nullptr && carved_ == block_count_) return nullptr;
  void* const place = free_ != nullptr ? std::exchange(free_, free_->next) : memory_.as<zone_block>() + carved_++;
  auto* const taken = ::new (place) zone_block;
  taken->worker = worker;
  taken->next = std::exchange(newly_taken_, taken);
  is_scarce = (in_use_.fetch_add(1, relaxed) + 1) % std::min(blocks_between_calls_for_the_drain, block_count_ / 4) == 0;
  return taken;
}

void zone_buffers::start_reading() {
  std::unique_lock guard{lock_};
  zone_block* latest = std::exchange(newly_taken_, nullptr);
  guard.unlock();
  const auto known = std::ssize(open_);
  for (; latest != nullptr; latest = latest->next) open_.push_back({latest, 0, false});
  std::reverse(open_.begin() + known, open_.end());

  for (reading& each : open_) {
    each.is_sealed = each.block->is_sealed.load(acquire);
    each.end = each.block->used.load(acquire);
  }
}

void zone_buffers::find_stretches(const reading& from, std::uint64_t cut) {
  zone_block& block = *from.block;
  const auto names_thread = [&](std::uint32_t at) { return block.words[at] <= zone_word::value_mask; };
  while (block.read < from.end) {
    if (names_thread(block.read)) {
      block.thread = block.words[block.read++];
      continue;
    }
    const std::uint32_t start = block.read;
    std::uint32_t end = start;
    while (end < from.end && !names_thread(end) && time_of(block.words[end], cut) <= cut) ++end;
    if (end == start) return;
    stretches_.push_back({time_of(block.words[start], cut), stretches_.size(), block.thread, &block, start, end});
    block.read = end;
  }
}

double zone_buffers::drain(const std::function<void(const trace::zone_run&)>& visit, const tick_clock& clock,
                           std::uint64_t start_ticks, std::uint64_t cut) {
  const double fill = static_cast<double>(open_.size()) / static_cast<double>(block_count_);
  stretches_.clear();
  for (const reading& each : open_) find_stretches(each, cut);

  // A thread that migrated has stretches in the blocks of several workers.
  std::ranges::sort(stretches_, {}, [](const stretch& each) { return std::pair{each.first_ticks, each.order}; });
  for (const stretch& each : stretches_) {
    run_.thread = each.thread;
    run_.worker = each.block->worker;
    std::uint32_t first = each.start;
    while (first < each.end && time_of(each.block->words[first], cut) < start_ticks) ++first;
    if (first == each.end) continue;
    run_.edges.resize(each.end - first);
    for (std::uint32_t at = first; trace::zone_edge & edge : run_.edges) {
      const std::uint64_t word = each.block->words[at++];
      const std::uint64_t code = word >> zone_word::value_bits;
      edge = {clock.nanoseconds_between(start_ticks, time_of(word, cut)), static_cast<trace::name_id>(code >> 1),
              (code & 1) != 0};
    }
    visit(run_);
  }

  std::erase_if(open_, [&](const reading& each) {
    if (!each.is_sealed || each.block->read < each.end) return false;
    const std::lock_guard guard{lock_};
    each.block->next = std::exchange(free_, each.block);
    in_use_.fetch_sub(1, relaxed);
    return true;
  });
  return fill;
}

}  // namespace ldb::detail
