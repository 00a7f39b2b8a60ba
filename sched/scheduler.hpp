// The workers of one runtime, and what they share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/futex.hpp"
#include "sched/worker.hpp"

namespace ldb::detail {

struct scheduler_settings {
  std::size_t cpus = 1;
  stack_settings stacks;
  std::optional<std::uint64_t> shuffle_seed;
  observation observing;
  bool follows_graph = true;
  std::int64_t memory_limit = 0;  // zero is none
  std::size_t cpus_per_team = 8;  // of idle workers
};

class scheduler {
 public:
  // Keeps the workers' pollers alive for someone who is not one of them.
  class visit {
   public:
    explicit visit(scheduler& host) noexcept : host_{host.is_own_worker() ? nullptr : &host} {
      if (host_ != nullptr) host_->visitors_.fetch_add(1, acquire);
    }
    visit(const visit&) = delete;
    ~visit() {
      if (host_ != nullptr) host_->visitors_.fetch_sub(1, release);
    }

   private:
    scheduler* const host_;
  };

  // Starts a worker for each poller.
  scheduler(const scheduler_settings& settings, std::vector<std::unique_ptr<poller>> pollers);
  scheduler(const scheduler&) = delete;
  scheduler& operator=(const scheduler&) = delete;

  // Only after a stop() that left no thread behind.
  ~scheduler() = default;

  const scheduler_settings& settings() const noexcept { return settings_; }
  std::size_t size() const noexcept { return size_; }
  worker& worker_at(std::size_t index) const noexcept { return *workers_[index]; }
  worker& next_in_turn() noexcept { return worker_at(turn_.fetch_add(1, relaxed) % size_); }
  idle_workers& idle() noexcept { return idle_; }
  stack_pool& stacks() noexcept { return stacks_; }
  const gauge& resources() const noexcept { return resources_; }
  policy& steering() const noexcept { return *policy_; }
  bool is_stopping() const noexcept { return stopping_.load(acquire); }

  std::size_t live_threads() noexcept;

  // By the rate at which the counter has run since the start.
  std::uint64_t nanoseconds_in(std::uint64_t cycles) const noexcept;

  // Cancels every thread, present and future.
  void cancel_all() noexcept;

  // Ends the workers. One that is stuck in a thread at `give_up` is left to end when it can, and then this is false.
  bool stop(instant give_up) noexcept;

  // After stop(): makes sure that no wake-up goes to a remaining thread, and shows each to `each`.
  void abandon_threads(const std::function<void(const thread_record&)>& each);

  // After a stop() that ended every worker, for a scheduler that must stay because threads remain.
  void close_pollers() noexcept;

 private:
  struct kernel_thread {
    std::thread handle;
    futex_signal ended;
  };

  void serve_as_worker(std::size_t index) noexcept;
  void wait_for_visitors() const noexcept;

  bool is_own_worker() const noexcept {
    const worker* const here = worker::current();
    return here != nullptr && &here->owner() == this;
  }

  const scheduler_settings settings_;
  const std::size_t size_;
  const instant started_ = monotonic_now();
  const std::uint64_t started_cycles_ = cycle_count();
  const std::unique_ptr<policy> policy_;
  std::vector<std::unique_ptr<worker>> workers_;
  atomic<bool> stopping_{false};
  std::vector<kernel_thread> kernel_threads_;

  idle_workers idle_;
  alignas(cache_line_bytes) stack_pool stacks_;
  alignas(cache_line_bytes) const gauge resources_{stacks_, settings_.memory_limit};
  alignas(cache_line_bytes) atomic<std::size_t> visitors_{0};
  atomic<std::size_t> turn_{0};
};

}  // namespace ldb::detail
