// Zones on their way from any thread to the drain, one word for each edge.
//
//   63       48 47                                   0
//   code        the lowest 48 bits of the time, or a thread's id
//
// The code is a name's id times two, plus one for an end. The drain supplies the time's upper bits from its own clock,
// so a zone may last any time. Writers take blocks from one pool, so memory is bounded however many threads there are,
// and a busy one can use it all. With none free, edges are dropped and counted.
//
// 1. A block starts by naming its thread, and names the next after each switch.
// 2. A writer seals its block before it takes another, and never touches a sealed one.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <ldb/detail/atomic.hpp>
#include <ldb/detail/spin_lock.hpp>
#include <vector>

#include "base/clock.hpp"
#include "base/mapping.hpp"
#include "profiler/format/records.hpp"

namespace ldb::detail {

namespace zone_word {
inline constexpr unsigned value_bits = 48;
inline constexpr std::uint64_t value_mask = (std::uint64_t{1} << value_bits) - 1;
inline constexpr std::uint64_t thread_code = 0;
inline constexpr std::uint64_t loss_code = 1;

constexpr std::uint64_t make(std::uint64_t code, std::uint64_t value) noexcept {
  return code << value_bits | (value & value_mask);
}
}  // namespace zone_word

struct alignas(cache_line_bytes) zone_block {
  static constexpr std::uint32_t capacity = 2032;

  std::uint32_t room() const noexcept { return capacity - used.load(relaxed); }

  // Plain stores: write-combining ones were measured, and are no faster.
  void push(std::uint64_t word) noexcept {
    const std::uint32_t count = used.load(relaxed);
    words[count] = word;
    used.store(count + 1, release);
  }

  // The writer's.
  atomic<std::uint32_t> used{0};
  atomic<bool> is_sealed{false};
  std::uint16_t worker = trace::no_worker;

  // The drain's, and the pool's.
  alignas(cache_line_bytes) std::uint32_t read = 0;
  trace::thread_id thread = trace::no_thread;
  zone_block* next = nullptr;

  alignas(cache_line_bytes) std::array<std::uint64_t, capacity> words;
};

class zone_buffers {
 public:
  explicit zone_buffers(std::size_t bytes) noexcept;

  // For writers. Null if none is free. `is_scarce` asks for the drain to come soon.
  zone_block* take(std::uint16_t worker, bool& is_scarce) noexcept;
  void count_loss() noexcept { lost_.fetch_add(1, relaxed); }

  std::uint64_t lost() const noexcept { return lost_.load(relaxed); }

  // For the drain. The first fixes what the second will read, so that the names can be defined in between.
  void start_reading();

  // Shows `visit` the edges from `start_ticks` up to `cut`. Gives how much of the pool was in use.
  double drain(const std::function<void(const trace::zone_run&)>& visit, const tick_clock& clock,
               std::uint64_t start_ticks, std::uint64_t cut);

 private:
  struct reading {
    zone_block* block;
    std::uint32_t end;
    bool is_sealed;
  };

  // Consecutive edges of one thread.
  struct stretch {
    std::uint64_t first_ticks;
    std::size_t order;
    trace::thread_id thread;
    const zone_block* block;
    std::uint32_t start;
    std::uint32_t end;
  };

  void find_stretches(const reading& from, std::uint64_t cut);

  const std::size_t block_count_;
  const mapping memory_;
  atomic<std::uint64_t> lost_{0};
  atomic<std::size_t> in_use_{0};

  spin_lock lock_;  // guards the next three
  std::size_t carved_ = 0;
  zone_block* free_ = nullptr;
  zone_block* newly_taken_ = nullptr;  // the latest first

  // The drain's.
  std::vector<reading> open_;  // in the order in which they were taken
  std::vector<stretch> stretches_;
  trace::zone_run run_;
};

}  // namespace ldb::detail
