#pragma once

#include <csignal>
#include <cstddef>
#include <ctime>

#include "runtime/io/status.hpp"

namespace ldb::detail {

// For writes that have no MSG_NOSIGNAL. `write` gives an io_status, and must not park: the mask is the kernel thread's.
template <typename Write>
io_status without_sigpipe(std::size_t wanted, Write write) noexcept {
  sigset_t sigpipe, before, pending;
  sigemptyset(&sigpipe);
  sigaddset(&sigpipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &sigpipe, &before);
  const bool was_blocked = sigismember(&before, SIGPIPE) == 1;
  const bool was_pending = was_blocked && sigpending(&pending) == 0 && sigismember(&pending, SIGPIPE) == 1;

  const io_status status = write();

  // A write that breaks half-way raises the signal, and yet gives a count.
  const bool may_have_raised = status == -EPIPE || (status > 0 && static_cast<std::size_t>(status) < wanted);
  if (const timespec at_once{}; may_have_raised && !was_pending) sigtimedwait(&sigpipe, nullptr, &at_once);
  if (!was_blocked) pthread_sigmask(SIG_UNBLOCK, &sigpipe, nullptr);
  return status;
}

}  // namespace ldb::detail
