// Which workers have nothing to do, and which of them to wake.
//
// A worker that queues a thread usually runs it a moment later, and waking another worker costs both of them more than
// that. So one queued thread wakes nobody. But its worker may get stuck instead, with timers and sockets too.
// Therefore:
//
// 1. While one worker is busy and another rests, some worker is searching or watching who will look at the busy one. A
//    watcher sleeps for at most a millisecond at a time, and takes over from any worker that it finds stuck.
// 2. When no thread has run for a millisecond, nobody watches. An idle runtime never wakes up.
// 3. No thread depends on this class in order to run, only in order to run soon. The worker whose queue holds it is
//    awake, and the inbox has its own protocol.
//
// On a large machine, one lock and a look at every peer would cost too much at each rest. So the workers form teams,
// each of which looks after itself. The teams stand in a ring. One whose workers are all busy is *full*, and counts as
// a busy worker in the next team, which then looks at every worker there is. That keeps the first invariant: if any
// worker rests, a full team is followed, sooner or later, by one that is not.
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

  struct worker_range {
    worker_index first = 0;
    std::size_t count = 0;
  };

  // All start out busy.
  idle_workers(std::size_t workers, std::size_t cpus, std::size_t cpus_per_team);

  // Each of these two may name a worker, which the caller must wake.
  [[nodiscard]] std::optional<worker_index> become_busy(worker_index self) noexcept;
  [[nodiscard]] std::optional<worker_index> call_helper(worker_index for_whom) noexcept;

  // False if enough workers are searching, for a spinner must not take the CPU from a worker that has work.
  [[nodiscard]] bool may_spin(worker_index self) noexcept;

  // True if it must watch. `recently_active` offers to, so that workers that alternate between short jobs and short
  // rests need not wake each other for it.
  [[nodiscard]] bool rest(worker_index self, bool recently_active) noexcept;

  // Those that it should look at for work. It is among them.
  worker_range peers_of(worker_index self) const noexcept;

  // For a watchdog. A worker that is not busy runs no thread. While none is, the second gives true, and the next to
  // become busy gives the signal.
  bool is_busy(worker_index which) noexcept;
  [[nodiscard]] bool signal_at_next_work(futex_signal& sleeper) noexcept;

  // A hint that costs one load: some worker of its team rests, and none is searching.
  const atomic<bool>& help_at_hand(worker_index self) const noexcept { return seats_[self].own->could_help; }

 private:
  enum role { busy, searching, watching, sleeping };

  struct team {
    bool is_full() const noexcept { return count[busy] == members.count; }

    alignas(cache_line_bytes) atomic<bool> could_help{false};
    atomic<bool> follows_full_team{false};
    worker_range members;
    team* next = nullptr;  // null where there is only one

    alignas(cache_line_bytes) spin_lock lock;  // guards the rest, and its members' seats
    std::array<std::size_t, 4> count{};        // by role
    std::vector<worker_index> resting;         // roughly, the one with the warmest caches last
    int fillings = 0;                          // of the team before it, less the opposite; they may come out of order
  };

  struct alignas(cache_line_bytes) seat {
    team* own = nullptr;
    role now = busy;
    std::size_t place = 0;  // among the resting
  };

  template <typename Decide>
  bool become_idle(worker_index self, role next, Decide decide) noexcept;
  std::optional<worker_index> tell_next_team(const team& changed, int filling) noexcept;

  // Under the team's lock.
  void assign(worker_index worker, role next) noexcept;
  std::optional<worker_index> rouse(team& within) noexcept;

  std::vector<team> teams_;
  std::vector<seat> seats_;
  const std::size_t max_spinners_;  // in each team
  atomic<futex_signal*> sleeper_{nullptr};
};

}  // namespace ldb::detail
