// The steps of an I/O operation, for ldb threads and plain kernel threads alike.
#pragma once

#include <poll.h>

#include "runtime/io/reactor.hpp"

namespace ldb::detail {

// Call it first. False if the thread is cancelled. It yields now and then, so that a socket that is always ready does
// not keep its thread on the worker for ever.
[[nodiscard]] bool begin_io() noexcept;

// ldb::io::wait, under another name in the trace.
result<int> wait_for_descriptor(int number, int events, deadline until, trace::reason why);

// The rest need a descriptor::use.

io_status wait_ready(const io_wait& wait, int events, std::uint32_t edges_before) noexcept;

io_status receive(const io_wait& wait, reception& into) noexcept;

// Calls `attempt` until it gives anything but -EAGAIN, and waits for `events` in between.
template <typename Attempt>
io_status retry_when_ready(const io_wait& wait, int events, Attempt attempt) {
  for (bool timed_out = false;;) {
    const std::uint32_t edges = wait.target.edges(direction_of(events));
    const io_status status = attempt();
    if (status == -EINTR) continue;
    if (status != -EAGAIN) return status;
    if (timed_out) return status_of(outcome::timed_out);

    // A timer can come before the poll that would have found the descriptor ready, so it gets one last try.
    const io_status waited = wait_ready(wait, events, edges);
    timed_out = waited == status_of(outcome::timed_out);
    if (waited < 0 && !timed_out) return waited;
  }
}

}  // namespace ldb::detail
