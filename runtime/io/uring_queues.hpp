// An io_uring instance that any worker may submit to and reap from, so that a stuck worker strands no socket. That
// rules out SINGLE_ISSUER and DEFER_TASKRUN, under which only the owner can.
//
// The kernel finishes an operation on the kernel thread that submitted it. By default it interrupts that thread to do
// so, which is dear. With COOP_TASKRUN it waits until the thread next enters the kernel, and a worker that spins never
// does; so whoever helps that worker interrupts it instead, with membarrier().
#pragma once

#include <liburing.h>

#include <cstdint>
#include <ldb/detail/spin_lock.hpp>
#include <mutex>

#include "base/clock.hpp"

namespace ldb::detail {

class uring_queues {
 public:
  uring_queues();  // throws std::system_error, whose text names the call that failed
  uring_queues(const uring_queues&) = delete;
  uring_queues& operator=(const uring_queues&) = delete;
  ~uring_queues() { io_uring_queue_exit(&ring_); }

  io_uring& native() noexcept { return ring_; }

  // Lets `prepare` fill in an entry, which goes to the kernel with the next enter().
  template <typename Prepare>
  void queue(std::uint64_t user_data, Prepare prepare) noexcept {
    const std::lock_guard guard{submissions_lock_};
    io_uring_sqe& entry = free_entry();
    prepare(entry);
    entry.user_data = user_data;
    publish();
  }

  // Submits what is queued. Unless the time-out is zero, also waits for a completion; a negative one is none.
  // Makes no system call if there is nothing to do.
  void enter(std::int64_t timeout_ns) noexcept;

  bool has_unsubmitted() const noexcept;

  // Makes every running kernel thread of the process finish its operations. The rate is limited.
  void nudge_submitters() noexcept;

  // Hold this to look at completions.
  spin_lock& completions_lock() noexcept { return completions_lock_; }
  const io_uring_cqe* peek() const noexcept;
  std::uint64_t user_data_ahead(unsigned count) const noexcept;  // zero if there are not that many
  void consume() noexcept { io_uring_cq_advance(&ring_, 1); }

  // Whether the kernel holds completions that enter() would bring into the queue.
  bool has_more() const noexcept;

 private:
  io_uring_sqe& free_entry() noexcept;
  void publish() noexcept;

  const bool is_cooperative_;  // only where membarrier() is allowed
  atomic<instant> last_nudge_{0};
  io_uring ring_{};
  spin_lock submissions_lock_;
  spin_lock completions_lock_;
};

}  // namespace ldb::detail
