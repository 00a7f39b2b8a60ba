// An I/O back end, as sockets see it. Only reads differ much between the back ends. Writes, accepts and connects are
// ordinary calls that do not block, with a wait for readiness in between, so a reply never waits in a submission queue
// behind a thread that hogs the worker.
#pragma once

#include <cstdint>
#include <optional>

#include "runtime/io/buffer_pool.hpp"
#include "runtime/io/descriptor.hpp"
#include "runtime/io/file_call.hpp"
#include "runtime/io/reception.hpp"
#include "runtime/io/status.hpp"
#include "sched/poller.hpp"

namespace ldb::detail {

struct io_wait {
  descriptor& target;
  trace::reason why;
  deadline until;

  blocking_point point() const noexcept { return {why, static_cast<std::uint64_t>(target.number())}; }
};

// The waits are for a thread on this reactor's worker, and it may be on another worker when they return.
class reactor : public poller {
 public:
  // Null on a plain kernel thread.
  static reactor* current() noexcept {
    const worker* const here = worker::current();
    return here != nullptr ? static_cast<reactor*>(&here->io()) : nullptr;
  }

  buffer_cache& buffers() noexcept { return buffers_; }

  // Waits for poll() events. Success means only that it is worth trying again. `edges_before` is the descriptor's count
  // from before the call that would have blocked.
  virtual io_status wait_ready(const io_wait& wait, int events, std::uint32_t edges_before) noexcept = 0;

  // -EAGAIN asks to be called again.
  virtual io_status receive(const io_wait& wait, reception& into) noexcept = 0;

  // Nothing if the call was not made, and is left to the blocking pool.
  virtual std::optional<io_status> call_on_file(const io_wait&, const file_call&) noexcept { return std::nullopt; }

 private:
  buffer_cache buffers_;
};

// Any events but plain POLLOUT count as input.
direction direction_of(int events) noexcept;

}  // namespace ldb::detail
