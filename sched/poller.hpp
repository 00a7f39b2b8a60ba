#pragma once

#include <cstdint>

namespace ldb::detail {

// What the scheduler needs of an I/O back end. Each worker has one, and sleeps in it.
class poller {
 public:
  static constexpr std::int64_t no_timeout = -1;

  poller() = default;
  poller(const poller&) = delete;
  poller& operator=(const poller&) = delete;
  virtual ~poller() = default;

  // By the owner. Starts the queued operations, waits up to the time-out for an event, and wakes the threads whose I/O
  // is ready. It may return early.
  virtual void poll(std::int64_t timeout_ns) noexcept = 0;

  // By another worker, while the owner is stuck in a thread: the same, without waiting. It must not use up a wake().
  virtual void poll_for_owner() noexcept = 0;

  // By anyone. Ends the owner's present or next wait.
  virtual void wake() noexcept = 0;
};

}  // namespace ldb::detail
