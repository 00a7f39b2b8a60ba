// A worker takes from another in three cases: half of a backlog, whatever waits behind a thread that does not switch,
// and timers and I/O that their owner has neglected.
#include <algorithm>
#include <array>

#include "sched/scheduler.hpp"
#include "sched/worker.hpp"

namespace ldb::detail {
namespace {

constexpr std::size_t most_stolen_at_once = 128;

// A worker's only queued thread is left to it, unless it goes this long without a switch.
constexpr std::int64_t stuck_time = 4 * microsecond;

constexpr std::int64_t overdue_timer = 20 * microsecond;
constexpr std::int64_t overdue_poll = 250 * microsecond;

// A worker with threads of its own helps only one that has done no upkeep for this long.
constexpr std::int64_t long_stuck_time = 2 * millisecond;

}  // namespace

bool worker::look_for_work(instant now) noexcept {
  drain_inbox();
  expire_timers(timers_, now);
  release_held(now);
  if (queue_.has_threads()) return true;

  suspects_.clear();
  std::uint64_t switches = 0;
  const auto [first, count] = idle_.peers_of(index_);
  std::size_t offset = random_.below(static_cast<std::uint32_t>(count));
  for (std::size_t step = 0; step < count; ++step) {
    if (++offset == count) offset = 0;
    worker& peer = scheduler_.worker_at(first + offset);
    const std::uint64_t peer_switches = peer.counters_.switches.load(relaxed);
    switches += peer_switches;
    if (&peer == this || peer.inbox_.owner_rests()) continue;

    serve_overdue(peer, now);
    if (const std::uint32_t backlog = peer.queue_.backlog(); backlog > 1) {
      if (last_poll_ != now) poll_without_waiting(now);  // its own sockets come first
      if (!queue_.has_threads()) steal_from(peer, backlog / 2);
    } else if (backlog == 1 || peer.inbox_.has_stealable()) {
      suspects_.push_back({&peer, peer_switches});
    }
    if (queue_.has_threads()) return true;
  }

  if (std::exchange(switches_seen_, switches) != switches) last_activity_ = now;
  return !suspects_.empty() && take_over_from_suspects();
}

bool worker::take_over_from_suspects() noexcept {
  for (const instant end = monotonic_now() + stuck_time; monotonic_now() < end && !inbox_.wants_attention();)
    cpu_relax();
  drain_inbox();
  for (const auto& [peer, switches] : suspects_)
    if (!queue_.has_threads() && peer->counters_.switches.load(relaxed) == switches) take_over_threads(*peer);
  return queue_.has_threads();
}

void worker::serve_overdue(worker& peer, instant now) noexcept {
  if (peer.timers_.earliest() < now - overdue_timer) {
    expire_timers(peer.timers_, now);
    nap_ = 0;
  }
  if (peer.uses_io_.load(relaxed) && now - peer.last_upkeep_.load(relaxed) > overdue_poll) {
    const bool had_threads = queue_.has_threads();
    peer.poller_->poll_for_owner();
    if (!had_threads && queue_.has_threads()) nap_ = 0;
  }
}

void worker::steal_from(worker& peer, std::uint32_t count) noexcept {
  std::array<thread_record*, most_stolen_at_once> room;
  const std::span<thread_record*> wanted = std::span{room}.first(std::min<std::size_t>(count, room.size()));
  const std::span<thread_record*> stolen = wanted.first(peer.queue_.steal(wanted));
  for (thread_record* const thread : stolen) enqueue(*thread);
  add_as_owner(counters_.steals, stolen.size());
}

void worker::take_over_threads(worker& peer) noexcept {
  const std::uint64_t steals_before = counters_.steals.load(relaxed);
  const auto adopt = [&](thread_record& thread) {
    enqueue(thread);
    add_as_owner(counters_.steals, 1);
  };
  if (thread_record* const next = peer.queue_.steal_next()) adopt(*next);
  steal_from(peer, peer.queue_.backlog());
  if (peer.inbox_.has_stealable())
    for (inbox::batch waiting = peer.inbox_.steal(); thread_record* const thread = waiting.pop();) adopt(*thread);
  if (counters_.steals.load(relaxed) != steals_before) nap_ = 0;  // it may well happen again soon
}

// Without this, a worker that is never idle would leave a stuck one's threads stranded, and long queues uneven.
void worker::patrol(instant now) noexcept {
  last_patrol_ = now;
  const std::size_t workers = scheduler_.size();
  if (workers == 1 || could_get_help()) return;
  worker& peer = scheduler_.worker_at((index_ + 1 + random_.below(static_cast<std::uint32_t>(workers - 1))) % workers);
  if (peer.inbox_.owner_rests()) return;

  const std::uint32_t own = queue_.backlog();
  const std::uint32_t theirs = peer.queue_.backlog();
  if (now - peer.last_upkeep_.load(relaxed) > long_stuck_time) {
    serve_overdue(peer, now);
    take_over_threads(peer);
  } else if (theirs > 4 * (own + 1)) {
    steal_from(peer, (theirs - own) / 2);
  }
}

}  // namespace ldb::detail
