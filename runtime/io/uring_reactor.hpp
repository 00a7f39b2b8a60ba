// I/O on one io_uring instance for each worker. Operations are queued as threads park, and submitted together when the
// worker polls.
//
// 1. An operation and its buffer live on the thread's stack. So a thread whose wait timed out, or was cancelled or
//    closed, cancels the operation and waits for its completion before it returns.
// 2. If that completion brings bytes after all, the read succeeds. So a time-out loses none.
//
// The ring arms and disarms a poll for each read, which costs more than a standing registration with epoll once a
// connection has been read a few times. So such a connection's reads move to an epoll set. From then on the worker
// sleeps in that set, where the ring is one more descriptor.
#pragma once

#include <optional>

#include "runtime/io/epoll_set.hpp"
#include "runtime/io/provided_buffers.hpp"
#include "runtime/io/reactor.hpp"
#include "runtime/io/uring_queues.hpp"
#include "runtime/io/wake_event.hpp"

namespace ldb::detail {

class uring_reactor final : public reactor {
 public:
  explicit uring_reactor(std::uint64_t runtime);  // throws std::system_error

  void poll(std::int64_t timeout_ns) noexcept override;
  void poll_for_owner() noexcept override;
  void wake() noexcept override { wake_event_.raise(); }

  io_status wait_ready(const io_wait& wait, int events, std::uint32_t edges_before) noexcept override;
  io_status receive(const io_wait& wait, reception& into) noexcept override;
  std::optional<io_status> call_on_file(const io_wait& wait, const file_call& call) noexcept override;

 private:
  // The lock on the completions guards it, from its submission until its thread is woken.
  struct operation {
    std::optional<pending_wait> wait{std::in_place};
    bool complete = false;
    int result = 0;
    char* buffer = nullptr;
    std::uint64_t ready_ticks = 0;
  };

  template <typename Prepare>
  outcome perform(const io_wait& wait, operation& mine, Prepare prepare) noexcept;
  io_status receive_on_ring(const io_wait& wait, reception& into) noexcept;
  void retract(const io_wait& wait, operation& mine) noexcept;
  void listen_for_wake() noexcept;

  // True if it took a wake().
  bool reap() noexcept;

  provided_buffers provided_;  // outlives the ring
  uring_queues queues_;
  epoll_set busy_sockets_;
  const wake_event wake_event_;
  bool is_stocked_ = false;  // the owner's
};

}  // namespace ldb::detail
