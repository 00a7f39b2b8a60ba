// Which workers have nothing to do, and which of them to wake.
//
// A worker that queues a thread usually runs it a moment later, and waking another worker costs both of them more than
// that. So one queued thread wakes nobody. But its worker may get stuck instead, with timers and sockets too.
// Therefore:
//
// 1. While one worker is busy and another rests, some worker is searching or watching. A watcher sleeps for at most a
//    millisecond at a time, and takes over from any worker that it finds stuck.
// 2. When no thread has run for a millisecond, nobody watches. An idle runtime never wakes up.
// 3. No thread depends on this class in order to run, only in order to run soon. The worker whose queue holds it is
//    awake, and the inbox has its own protocol.
#pragma once

#include <array>
#include <cstddef>
#include <ldb/detail/spin_lock.hpp>
#include <optional>
#include <vector>

#include "base/futex.hpp"

namespace ldb::detail {

class idle_workers {
 public:
  using worker_index = std::size_t;

  // All start out busy.
  idle_workers(std::size_t workers, std::size_t cpus);

  // Each of these two may name a worker, which the caller must wake.
  [[nodiscard]] std::optional<worker_index> become_busy(worker_index self) noexcept;
  [[nodiscard]] std::optional<worker_index> call_helper() noexcept;

  // False if enough workers are searching, for a spinner must not take the CPU from a worker that has work.
  [[nodiscard]] bool may_spin(worker_index self) noexcept;

  // True if it must watch. `recently_active` offers to, so that workers that alternate between short jobs and short
  // rests need not wake each other for it.
  [[nodiscard]] bool rest(worker_index self, bool recently_active) noexcept;

  // For a watchdog. A worker that is not busy runs no thread. While none is, the second gives true, and the next to
  // become busy gives the signal.
  bool is_busy(worker_index which) noexcept;
  [[nodiscard]] bool signal_at_next_work(futex_signal& sleeper) noexcept;

  // A hint that costs one load: some worker rests, and none is searching.
  bool could_help() const noexcept { return could_help_.load(relaxed); }

 private:
  enum role { busy, searching, watching, sleeping };

  struct seat {
    role now = busy;
    std::size_t place = 0;  // in resting_
  };

  void assign(worker_index worker, role next) noexcept;
  std::optional<worker_index> rouse() noexcept;

  alignas(cache_line_bytes) atomic<bool> could_help_{false};

  alignas(cache_line_bytes) spin_lock lock_;  // guards the rest
  const std::size_t max_spinners_;
  std::array<std::size_t, 4> count_{};  // by role
  std::vector<seat> seats_;
  std::vector<worker_index> resting_;  // roughly, the one with the warmest caches last
  futex_signal* sleeper_ = nullptr;
};

}  // namespace ldb::detail
