// Events on their way from one worker to the drain. The worker never waits: a full ring drops and counts.
//
//   recording --full: write loss_begin--> losing --half empty: write loss_end--> recording
//
// 1. The last free place is kept for loss_begin, so a trace marks every gap, even one that never ends.
// 2. Recording resumes only when half of the ring is free. A trickle of events between gaps would explain nothing.
#pragma once

#include <cstdint>
#include <ldb/detail/atomic.hpp>

#include "base/mapping.hpp"
#include "profiler/format/event.hpp"

namespace ldb::detail {

// Times in a ring are ticks; the drain converts them.
class event_ring {
 public:
  event_ring(std::size_t bytes, std::uint16_t worker);  // throws std::system_error

  std::uint16_t worker() const noexcept { return worker_; }
  std::uint64_t capacity() const noexcept { return capacity_; }
  std::uint64_t lost() const noexcept { return lost_.load(relaxed); }

  double fill() const noexcept {
    const std::uint64_t released = released_.load(acquire);
    return static_cast<double>(written_.load(relaxed) - released) / static_cast<double>(capacity_);
  }

  // The producer's end.

  [[gnu::always_inline]] void push(const trace::event& happened) noexcept {
    if (written_.load(relaxed) >= write_limit_) [[unlikely]]
      return push_near_full(happened);
    store(happened);
  }

  bool is_losing() const noexcept { return lost_in_gap_ > 0; }
  void try_to_end_gap(std::uint64_t time) noexcept;

  // The consumer's end.

  // Fixes which events front() will give.
  void start_reading() noexcept { read_limit_ = written_.load(acquire); }
  const trace::event* front() const noexcept { return read_ < read_limit_ ? &events_[read_index_] : nullptr; }
  void pop() noexcept {
    __builtin_prefetch(&events_[read_index_] + events_fetched_ahead);
    if (++read_index_ == capacity_) read_index_ = 0;
    if (++read_ % 1024 == 0) finish_reading();
  }
  void finish_reading() noexcept { released_.store(read_, release); }

  // Between recordings. An event that is written meanwhile may read as one without a kind or a time.
  void give_memory_back() const noexcept { memory_.discard(); }

 private:
  static constexpr std::size_t events_fetched_ahead = 8;

  [[gnu::always_inline]] void store(const trace::event& happened) noexcept {
    __builtin_prefetch(&events_[write_index_] + events_fetched_ahead, 1);
    events_[write_index_] = happened;
    if (++write_index_ == capacity_) write_index_ = 0;
    written_.store(written_.load(relaxed) + 1, release);
  }

  void push_near_full(trace::event happened) noexcept;

  const std::uint64_t capacity_;
  const mapping memory_;
  trace::event* const events_;
  const std::uint16_t worker_;

  alignas(cache_line_bytes) atomic<std::uint64_t> written_{0};  // the producer writes this line
  std::uint64_t write_index_ = 0;
  std::uint64_t write_limit_ = 0;
  std::uint64_t lost_in_gap_ = 0;
  atomic<std::uint64_t> lost_{0};

  alignas(cache_line_bytes) atomic<std::uint64_t> released_{0};  // the consumer writes this line
  std::uint64_t read_ = 0;
  std::uint64_t read_index_ = 0;
  std::uint64_t read_limit_ = 0;
};

}  // namespace ldb::detail
