// The two kinds of thread in a scenario: plain kernel threads, and ldb threads on the product's own workers.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <thread>

#include "base/futex.hpp"
#include "sched/scheduler.hpp"

namespace ldb::model {

// Once, before any search.
void register_thread_locals() noexcept;

// While it lives, the calling kernel thread can wait as any thread does.
class waiting_equipment {
 public:
  waiting_equipment() noexcept;
  waiting_equipment(const waiting_equipment&) = delete;
  ~waiting_equipment();

 private:
  detail::thread_record record_;
  detail::thread_state state_;
  detail::futex_signal wake_up_;
};

// Joins when it is destroyed.
class plain_thread {
 public:
  explicit plain_thread(std::function<void()> body);
  plain_thread(const plain_thread&) = delete;
  ~plain_thread() { thread_.join(); }

 private:
  std::thread thread_;
};

// An ldb thread. The scenario owns it, and keeps it until its runtime has stopped.
class light_thread : public detail::thread_record {
 public:
  enum placement : bool { movable, pinned_there };

  explicit light_thread(std::function<void()> body) noexcept : body_{std::move(body)} {}

  // From any kind of thread, as start_thread() does it.
  void start_on(detail::worker& first, placement where = movable) noexcept;

  // Blocks the calling kernel thread, even if that is a worker.
  void wait_for_end() noexcept { ended_.take(); }

  void run() noexcept;

 private:
  const std::function<void()> body_;
  bool has_run_ = false;
  detail::futex_signal ended_;
};

// Workers with pollers that have no I/O. They stop when it is destroyed.
class runtime {
 public:
  explicit runtime(std::size_t workers, std::size_t team_size = 8);
  runtime(const runtime&) = delete;
  ~runtime();

  detail::worker& operator[](std::size_t index) const noexcept { return scheduler_->worker_at(index); }

 private:
  std::unique_ptr<detail::scheduler> scheduler_;
};

}  // namespace ldb::model
