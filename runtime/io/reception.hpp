#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <ctime>
#include <span>

#include "runtime/io/status.hpp"
#include "sched/request_context.hpp"

namespace ldb::detail {

class descriptor;

// One read from a socket: where the bytes go, and what comes with them.
class reception {
 public:
  struct from_pool {};

  explicit reception(std::span<char> into, sockaddr_storage* sender = nullptr) noexcept
      : vector_{into.data(), into.size()}, sender_{sender} {}
  explicit reception(from_pool) noexcept;
  reception(const reception&) = delete;
  reception& operator=(const reception&) = delete;
  ~reception() { lend(nullptr); }

  bool is_pooled() const noexcept { return pooled_; }
  std::span<char> room() const noexcept { return {static_cast<char*>(vector_.iov_base), vector_.iov_len}; }

  // Asks for the time at which the bytes reached the socket.
  void want_arrival(descriptor& source) noexcept;

  // A header for recvmsg, or null where recv will do.
  msghdr* prepare_header() noexcept;

  // Does not wait.
  io_status try_now(int socket) noexcept;

  // The back end's: the pooled buffer that holds the bytes, and when it saw that they had come.
  void lend(char* buffer) noexcept;
  void note_ready(std::uint64_t ticks) noexcept { ready_ticks_ = ticks; }

  // After a success.
  char* take_lent() noexcept { return std::exchange(lent_, nullptr); }
  const msghdr& header() const noexcept { return header_; }
  socket_arrival arrival(const descriptor& source) const noexcept;

 private:
  iovec vector_;
  sockaddr_storage* const sender_ = nullptr;
  const bool pooled_ = false;
  bool wants_stamp_ = false;
  char* lent_ = nullptr;
  std::uint64_t ready_ticks_ = 0;
  msghdr header_{};
  alignas(cmsghdr) char control_[CMSG_SPACE(sizeof(timespec))];
};

// Makes the kernel stamp what arrives, if the process records. A listener passes that on to its connections, so that
// even their first bytes are stamped.
void stamp_arrivals(descriptor& socket) noexcept;

// For a back end that reads only when its worker is free. Does nothing unless the process records.
void watch_arrivals(descriptor& socket) noexcept;

// Before the socket is closed.
void forget_arrivals(const descriptor& socket) noexcept;

// A tick of the recorder's clock, or zero if the process does not record.
std::uint64_t ticks_if_recording() noexcept;

}  // namespace ldb::detail
