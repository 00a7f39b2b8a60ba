// One worker's epoll instance, and the waits on it. A socket is registered once, edge-triggered, with the worker on
// which its thread waits, and moves when that thread does. Any worker may poll any instance.
#pragma once

#include <cstdint>

#include "runtime/io/reactor.hpp"

namespace ldb::detail {

class epoll_set {
 public:
  // The sets of one runtime share `runtime`, a number that no other has. The events of `alarm` only end a wait; if it
  // is negative, errno says why. Throws std::system_error.
  epoll_set(std::uint64_t runtime, int alarm, std::uint32_t alarm_events);

  // Whether anything but the alarm was ever registered.
  bool is_in_use() const noexcept { return is_in_use_.load(relaxed); }

  // Wakes the threads whose descriptors are ready. Only the owner may wait. True if the alarm was among the events.
  bool dispatch(std::int64_t timeout_ns) noexcept;

  // As a reactor's.
  io_status wait_ready(const io_wait& wait, int events, std::uint32_t edges_before) noexcept;
  io_status receive(const io_wait& wait, reception& into) noexcept;

 private:
  long dispatch_batch(std::int64_t timeout_ns, bool& was_alarmed) noexcept;
  io_status add(int number, descriptor& target, std::uint32_t events) noexcept;
  io_status move_here(descriptor& target) noexcept;
  io_status wait_for_edge(const io_wait& wait, direction way, std::uint32_t edges_before,
                          std::uint64_t* ready_ticks = nullptr) noexcept;
  io_status wait_for_borrowed(const io_wait& wait, int events, std::uint32_t edges_before) noexcept;

  const std::uint64_t runtime_;
  const unique_fd epoll_;
  atomic<bool> is_in_use_{false};
  bool has_precise_wait_ = true;  // the owner's: epoll_pwait2, from Linux 5.11
};

}  // namespace ldb::detail
