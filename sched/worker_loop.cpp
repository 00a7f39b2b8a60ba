#include <cxxabi.h>
#include <sched.h>
#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/check.hpp"
#include "base/race_detector.hpp"
#include "sched/debugger_view.hpp"
#include "sched/lifecycle.hpp"
#include "sched/park.hpp"
#include "sched/scheduler.hpp"
#include "sched/worker.hpp"

namespace ldb::detail {
namespace {

// A busy worker goes by the cycle counter, which needs no calibration: it takes a cycle for a nanosecond, and so is
// early, never late, on any processor of 1 GHz or more.
constexpr std::int64_t most_cycles_between_upkeeps = 150'000;
constexpr std::int64_t fewest_cycles_between_upkeeps = 1'000;
constexpr std::int32_t most_switches_between_upkeeps = 1024;

constexpr std::int64_t poll_period = 40 * microsecond;
constexpr std::int64_t longest_poll_period = millisecond;
constexpr std::int64_t patrol_period = 500 * microsecond;

constexpr std::int64_t shortest_nap = 50 * microsecond;
constexpr std::int64_t longest_nap = millisecond;

// A worker spins before it rests only if its last rest was this short, and ended with work from another worker.
constexpr std::int64_t short_rest = 100 * microsecond;
constexpr std::int64_t spin_time = 50 * microsecond;
constexpr std::int64_t spin_look_period = 2 * microsecond;  // each look takes cache lines from the busy workers

}  // namespace

worker::worker(scheduler& owner, std::size_t index, std::unique_ptr<poller> io)
    : context_entry{thread_main},
      scheduler_{owner},
      idle_{owner.idle()},
      index_{index},
      help_at_hand_{idle_.help_at_hand(index)},
      poller_{std::move(io)},
      sanitized_{sanitizer_is_present()},
      shuffles_{owner.settings().shuffle_seed.has_value()},
      observer_{owner.settings().observing, owner.steering(), index},
      stacks_{owner.stacks()},
      random_{fold_multiply(owner.settings().shuffle_seed.value_or(0) + 1, golden_ratio) + index} {
  suspects_.reserve(owner.size());
}

void worker::run() noexcept {
  const debugger_entry shown{index_, registry_, place_of_running()};
  ldb_current_worker = this;
  errno_ = &errno;
  locks_held_ = &ldb_locks_held;
  running_id_ = &ldb_running_thread;
  exceptions_ = reinterpret_cast<exception_state*>(abi::__cxa_get_globals());
  if (sanitized_) loop_fiber_.adopt_native_stack();
  stacks_.attach(&switches_until_upkeep_);
  observer_.attach(stacks_, scheduler_.resources(), &switches_until_upkeep_);
  prctl(PR_SET_TIMERSLACK, 1UL);  // by default the kernel may add 50 microseconds to every sleep

  poller_->poll(0);  // so that the poller starts listening for wake() on this kernel thread, and not on a helper

  while (!scheduler_.is_stopping())
    if (!run_threads()) wait_for_work();
  if (steers_) gauge::note_steering(-1);
  if (lacks_memory_) scheduler_.resources().make_heap_frugal(false);
  observer_.detach();
  stacks_.detach();
  ldb_current_worker = nullptr;
}

[[gnu::noinline]] void worker::post(thread_record& thread) noexcept {
  const race_detector::hidden own_work;
  // The thread may run and end at once, and the runtime with it, while this is still waking the worker.
  const scheduler::visit keep_alive{scheduler_};
  const bool stealable = !thread.pinned;
  if (inbox_.push(thread)) {
    poller_->wake();
  } else if (stealable && could_get_help() && !inbox_.owner_rests()) {
    call_helper();
  }
}

void worker::interrupt() noexcept {
  const race_detector::hidden own_work;
  if (inbox_.interrupt()) poller_->wake();
}

[[gnu::cold, gnu::noinline]] void worker::call_helper() noexcept {
  const race_detector::hidden own_work;
  if (const auto helper = idle_.call_helper(index_)) scheduler_.worker_at(*helper).poller_->wake();
}

void worker::add_timer(timer& added, instant due) noexcept {
  try {
    timers_.add(added, due);
  } catch (const std::bad_alloc&) {
    fatal("out of memory for a timer");
  }
  watches_clock_ = true;
  const auto until_due = static_cast<std::uint64_t>(std::max<std::int64_t>(due - last_upkeep_.load(relaxed), 0));
  cycles_between_upkeeps_ = std::min(cycles_between_upkeeps_, until_due);
}

void worker::upkeep() noexcept {
  const instant now = monotonic_now();
  drain_inbox();
  expire_timers(timers_, now);
  if (is_time_to_poll(now)) poll_without_waiting(now);
  if (now - last_patrol_ >= patrol_period) patrol(now);
  tidy_stacks(now);
  release_held(now);
  if (queue_.backlog() > 1) call_helper();  // unlike share_backlog(), from another team too

  const bool was_soon = now - last_upkeep_.load(relaxed) < patrol_period;
  switches_between_upkeeps_ = was_soon ? std::min(2 * switches_between_upkeeps_, most_switches_between_upkeeps) : 2;
  plan_upkeep(now);
}

void worker::tidy_stacks(instant now) noexcept {
  stacks_.tidy();
  if (stack_pool& pool = scheduler_.stacks(); now >= pool.next_trim()) pool.trim(now);
}

void worker::plan_upkeep(instant now) noexcept {
  last_upkeep_.store(now, relaxed);
  upkeep_cycles_ = cycle_count();
  const instant earliest = timers_.earliest();
  watches_clock_ = earliest != never || uses_io_.load(relaxed);
  observer_.set_stamp(stamp_of(upkeep_cycles_) | (watches_clock_ ? 0 : std::uint64_t{may_be_later}));
  cycles_between_upkeeps_ = static_cast<std::uint64_t>(
      std::clamp(earliest - now, fewest_cycles_between_upkeeps, most_cycles_between_upkeeps));
  switches_until_upkeep_ = shuffles_ ? static_cast<std::int32_t>(1 + random_.below(3)) : switches_between_upkeeps_;
  consult_policy(now);
  if (steers_) switches_until_upkeep_ = 0;
}

void worker::drain_inbox() noexcept {
  if (!inbox_.wants_attention()) return;
  auto [pinned, stealable] = inbox_.take_all();
  while (thread_record* const thread = pinned.pop()) enqueue(*thread);
  while (thread_record* const thread = stealable.pop()) enqueue(*thread);
}

void worker::expire_timers(timer_heap& heap, instant now) noexcept {
  std::array<timer_heap::expiry, 32> expired;
  while (heap.earliest() <= now)
    for (const auto& [thread, due] : std::span{expired}.first(heap.settle_due(now, expired)))
      wake(*thread, static_cast<std::uint64_t>(now - due));
}

// A poll warms the sockets and stacks of the threads that it wakes. At the end of a long queue they would be cold
// again, so further events stay with the kernel until the last ones have had their turns.
bool worker::is_time_to_poll(instant now) const noexcept {
  const bool has_caught_up = counters_.switches.load(relaxed) >= switches_to_catch_up_ || queue_.length() <= 1;
  return now - last_poll_ >= (has_caught_up || needs_every_event() ? poll_period : longest_poll_period);
}

void worker::poll(std::int64_t timeout_ns) noexcept {
  const std::uint32_t queued = queue_.length();
  poller_->poll(timeout_ns);
  switches_to_catch_up_ = counters_.switches.load(relaxed) + std::max(queue_.length(), queued) - queued;
}

void worker::poll_without_waiting(instant now) noexcept {
  last_poll_ = now;
  if (uses_io_.load(relaxed)) poll(0);
}

void worker::wait_for_work() noexcept {
  instant now = monotonic_now();
  if (!look_for_work(now)) {
    // Either step may take the inbox's interrupt, so the stop is checked after each.
    for (bool found = false; !found && !scheduler_.is_stopping();)
      found = spinning_pays_ ? spin_for_work(now) : rest(now);
    if (const auto watcher = idle_.become_busy(index_)) scheduler_.worker_at(*watcher).poller_->wake();
  }
  plan_upkeep(now);
  share_backlog();
}

// These two keep `now` current, and give whether they found a thread to run.
bool worker::spin_for_work(instant& now) noexcept {
  spinning_pays_ = false;
  if (!idle_.may_spin(index_)) return false;
  for (const instant end = now + spin_time; now < end && !spinning_pays_;) {
    poll_without_waiting(now);
    for (const instant look = now + spin_look_period; now < look && !inbox_.wants_attention(); now = monotonic_now())
      cpu_relax();
    spinning_pays_ = look_for_work(now);
  }
  return spinning_pays_;
}

bool worker::rest(instant& now) noexcept {
  tidy_stacks(now);
  observer_.before_rest();

  instant until = std::min(timers_.earliest(), scheduler_.stacks().next_trim());
  if (idle_.rest(index_, now - last_activity_ < longest_nap)) {
    nap_ = std::clamp(2 * nap_, shortest_nap, longest_nap);
    until = std::min(until, now + nap_);
  }
  if (scheduler_.steering().figures().threads != 0) until = std::min(until, now + longest_nap);
  const instant began = monotonic_now();
  if (inbox_.begin_rest()) {
    add_as_owner(counters_.sleeps, 1);
    poll(until == never ? poller::no_timeout : std::max<std::int64_t>(until - began, 0));
    inbox_.end_rest();
  }
  now = last_poll_ = monotonic_now();
  last_upkeep_.store(now, relaxed);
  expire_timers(timers_, now);
  if (queue_.has_threads()) return true;

  const bool found = look_for_work(now);
  spinning_pays_ = found && now - began < short_rest;
  return found;
}

// Takes the scheduler's rarer paths on purpose. Gives the thread to run instead, if any.
thread_record* worker::shuffle(thread_record& next) noexcept {
  const std::uint32_t choice = random_.below(64);
  if (choice == 0) sched_yield();
  if (choice < 16 && !next.pinned) {
    scheduler_.worker_at(random_.below(static_cast<std::uint32_t>(scheduler_.size()))).post(next);
    return nullptr;
  }
  if (choice >= 32) return &next;
  enqueue(next);
  return nullptr;
}

}  // namespace ldb::detail
