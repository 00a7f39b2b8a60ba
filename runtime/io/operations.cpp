#include "runtime/io/operations.hpp"

#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <ldb/io.hpp>
#include <memory>

namespace ldb::detail {
namespace {

constexpr std::uint32_t longest_io_streak = 32;

// Without a descriptor to spare for it, a kernel thread learns of a close() by looking this often.
constexpr std::int64_t close_check_period = 50 * millisecond;

io_status poll_as_kernel_thread(const io_wait& wait, int events) noexcept {
  const unique_fd wake_event{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  io_waiter mine;
  mine.wake_event = wake_event.get();
  {
    const std::lock_guard guard{wait.target.lock()};
    if (wait.target.is_closed()) return status_of(outcome::closed);
    wait.target.waiters().push_back(mine);
  }

  std::array<pollfd, 2> watched{{{wait.target.number(), static_cast<short>(events), 0}, {wake_event.get(), POLLIN, 0}}};
  const std::int64_t left = std::max<std::int64_t>(to_instant(wait.until) - monotonic_now(), 0);
  const timespec timeout = to_timespec(wake_event ? left : std::min(left, close_check_period));
  const io_status polled = status_of_call(ppoll(watched.data(), watched.size(), &timeout, nullptr));
  wait.target.withdraw(mine);

  if (wait.target.is_closed()) return status_of(outcome::closed);
  if (polled < 0 && polled != -EINTR) return polled;
  return polled <= 0 && wait.until.expired() ? status_of(outcome::timed_out) : 0;
}

}  // namespace

direction direction_of(int events) noexcept { return events == POLLOUT ? direction::out : direction::in; }

bool begin_io() noexcept {
  if (fails_as_cancelled()) return false;
  if (worker* const here = worker::current();
      here != nullptr && ++here->running()->state->io_streak > longest_io_streak) {
    here->running()->state->io_streak = 0;
    here->yield();
  }
  return true;
}

io_status wait_ready(const io_wait& wait, int events, std::uint32_t edges_before) noexcept {
  reactor* const here = reactor::current();
  return here != nullptr ? here->wait_ready(wait, events, edges_before) : poll_as_kernel_thread(wait, events);
}

io_status receive(const io_wait& wait, reception& into) noexcept {
  if (recording.load(relaxed)) into.want_arrival(wait.target);

  io_status status = -EAGAIN;
  if (reactor::current() == nullptr)
    status = retry_when_ready(wait, POLLIN, [&] { return into.try_now(wait.target.number()); });
  while (status == -EAGAIN || status == -EINTR) status = reactor::current()->receive(wait, into);

  // A recording may have begun during the wait.
  if (status > 0 && recording.load(acquire))
    current_thread().state->requests.on_read(&wait.target, static_cast<std::size_t>(status), into.arrival(wait.target));
  return status;
}

result<int> wait_for_descriptor(int number, int events, deadline until, trace::reason why) {
  if (!begin_io()) return errc::cancelled;
  if (number < 0) return error_of(-EBADF);
  const ordered_operation ordered{nullptr};
  const std::unique_ptr<descriptor, decltype(&descriptor::destroy)> borrowed{descriptor::borrow(number),
                                                                             descriptor::destroy};
  const io_status status = retry_when_ready({*borrowed, why, until}, events, [&]() -> io_status {
    pollfd watched{number, static_cast<short>(events), 0};
    if (poll(&watched, 1, 0) < 0) return -errno;
    if ((watched.revents & POLLNVAL) != 0) return -EBADF;
    return watched.revents != 0 ? watched.revents : -EAGAIN;
  });
  if (status < 0) return error_of(status);
  return static_cast<int>(status);
}

result<int> wait_for_descriptor(int descriptor, int events, deadline until) {
  return wait_for_descriptor(descriptor, events, until, trace::reason::io_wait);
}

}  // namespace ldb::detail
