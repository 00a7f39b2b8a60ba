// The back end that needs nothing but epoll.
#pragma once

#include <sys/epoll.h>

#include <cstdint>

#include "runtime/io/epoll_set.hpp"
#include "runtime/io/wake_event.hpp"

namespace ldb::detail {

class epoll_reactor final : public reactor {
 public:
  // Throws std::system_error.
  explicit epoll_reactor(std::uint64_t runtime) : sockets_{runtime, wake_event_.number(), EPOLLIN | EPOLLET} {}

  void poll(std::int64_t timeout_ns) noexcept override { sockets_.dispatch(timeout_ns); }
  void wake() noexcept override { wake_event_.raise(); }

  void poll_for_owner() noexcept override {
    if (sockets_.dispatch(0)) wake();
  }

  io_status wait_ready(const io_wait& wait, int events, std::uint32_t edges_before) noexcept override {
    return sockets_.wait_ready(wait, events, edges_before);
  }

  io_status receive(const io_wait& wait, reception& into) noexcept override { return sockets_.receive(wait, into); }

 private:
  const wake_event wake_event_;
  epoll_set sockets_;
};

}  // namespace ldb::detail
