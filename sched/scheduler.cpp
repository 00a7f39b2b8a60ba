#include "sched/scheduler.hpp"

#include <pthread.h>

#include <algorithm>
#include <mutex>
#include <system_error>

#include "base/backoff.hpp"
#include "base/race_detector.hpp"
#include "sched/overflow.hpp"
#include "sched/park.hpp"
#include "sched/policy/graph_policy.hpp"

namespace ldb::detail {

scheduler::scheduler(const scheduler_settings& settings, std::vector<std::unique_ptr<poller>> pollers)
    : settings_{settings},
      size_{pollers.size()},
      policy_{settings.follows_graph ? std::make_unique<graph_policy>() : std::make_unique<policy>()},
      kernel_threads_(size_),
      idle_{size_, settings.cpus, settings.shuffle_seed ? 1 : settings.cpus_per_team},
      stacks_{settings.stacks} {
  for (std::size_t index = 0; index < size_; ++index)
    workers_.push_back(std::make_unique<worker>(*this, index, std::move(pollers[index])));

  report_stack_overflows();
  try {
    for (std::size_t index = 0; index < size_; ++index)
      kernel_threads_[index].handle = std::thread{[this, index] {
        serve_as_worker(index);
        race_detector::receive(this);  // for the destructors of thread_local variables, and whoever joins
      }};
  } catch (const std::system_error& error) {
    stop(never);
    throw std::system_error{error.code(), "ldb: cannot start " + std::to_string(size_) +
                                              " workers; lower LDB_WORKERS, or raise RLIMIT_NPROC or RLIMIT_AS"};
  }
}

void scheduler::serve_as_worker(std::size_t index) noexcept {
  const race_detector::hidden own_work;  // of the loop; each thread that it runs is checked on its own
  pthread_setname_np(pthread_self(), ("ldb-worker-" + std::to_string(index)).c_str());
  const signal_stack for_overflows;
  worker_at(index).run();
  kernel_threads_[index].ended.give();
}

std::size_t scheduler::live_threads() noexcept {
  // All at once: a thread could spawn into a registry that was already counted, and then end.
  for (const auto& each : workers_) each->registry().lock.lock();
  std::size_t total = 0;
  for (const auto& each : workers_) {
    total += each->registry().live;
    each->registry().lock.unlock();
  }
  return total;
}

std::uint64_t scheduler::nanoseconds_in(std::uint64_t cycles) const noexcept {
  const auto passed_ns = static_cast<std::uint64_t>(monotonic_now() - started_);
  const std::uint64_t passed_cycles = std::max<std::uint64_t>(cycle_count() - started_cycles_, 1);
  return static_cast<std::uint64_t>(__uint128_t{std::min(cycles, passed_cycles)} * passed_ns / passed_cycles);
}

void scheduler::cancel_all() noexcept {
  policy_->give_up();
  for (const auto& each : workers_) {
    thread_registry& registry = each->registry();
    const std::lock_guard lock{registry.lock};
    registry.cancelling = true;
    for (thread_record* thread = registry.threads.front(); thread != nullptr; thread = registry.threads.after(*thread))
      cancel(*thread);
  }
}

bool scheduler::stop(instant give_up) noexcept {
  stopping_.store(true, release);
  for (const auto& each : workers_) each->interrupt();

  bool all_ended = true;
  for (auto& [handle, ended] : kernel_threads_) {
    if (!handle.joinable()) continue;
    if (ended.take(give_up)) {
      handle.join();
    } else {
      handle.detach();
      all_ended = false;
    }
  }
  wait_for_visitors();
  return all_ended;
}

void scheduler::abandon_threads(const std::function<void(const thread_record&)>& each) {
  for (const auto& owner : workers_) {
    thread_registry& registry = owner->registry();
    const std::lock_guard lock{registry.lock};
    for (thread_record* thread = registry.threads.front(); thread != nullptr;
         thread = registry.threads.after(*thread)) {
      thread->slot.abandon();
      each(*thread);
    }
  }
}

void scheduler::wait_for_visitors() const noexcept {
  for (backoff patience; visitors_.load(acquire) != 0;) patience.wait();
}

// A waker that comes later finds no worker resting, and so calls no poller.
void scheduler::close_pollers() noexcept {
  for (const auto& each : workers_) each->close_poller();
}

}  // namespace ldb::detail
