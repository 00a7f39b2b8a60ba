// Readiness from an epoll instance for each worker. A socket is registered once, edge-triggered, with the worker on
// which its thread waits, and moves when that thread does. Any worker may poll any instance.
#pragma once

#include <cstdint>

#include "runtime/io/reactor.hpp"

namespace ldb::detail {

class epoll_reactor final : public reactor {
 public:
  // The reactors of one runtime share `runtime`, a number that no other has. Throws std::system_error.
  explicit epoll_reactor(std::uint64_t runtime);

  void poll(std::int64_t timeout_ns) noexcept override;
  void poll_for_owner() noexcept override;
  void wake() noexcept override;

  io_status wait_ready(const io_wait& wait, int events, std::uint32_t edges_before) noexcept override;
  io_status receive(const io_wait& wait, reception& into) noexcept override;

 private:
  // True if it took a wake().
  bool dispatch(std::int64_t timeout_ns) noexcept;
  io_status add(int number, descriptor& target, std::uint32_t events) noexcept;
  io_status move_here(descriptor& target) noexcept;
  io_status wait_for_edge(const io_wait& wait, direction way, std::uint32_t edges_before,
                          std::uint64_t* ready_ticks = nullptr) noexcept;
  io_status wait_for_borrowed(const io_wait& wait, int events, std::uint32_t edges_before) noexcept;

  const std::uint64_t runtime_;
  const unique_fd epoll_;
  const unique_fd wake_event_;
  bool has_precise_wait_ = true;  // the owner's: epoll_pwait2, from Linux 5.11
};

}  // namespace ldb::detail
