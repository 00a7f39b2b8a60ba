#include "runtime/io/epoll_set.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

#include <array>
#include <system_error>

#include "base/fork.hpp"
#include "base/prefetch.hpp"

namespace ldb::detail {
namespace {

constexpr int events_per_poll = 64;  // what they touch fits the cache
constexpr int most_polls_in_a_row = 1024;

// Urgent data ends a read early too, so it also turns off the trust in short reads.
constexpr std::uint32_t hang_up_events = EPOLLRDHUP | EPOLLHUP | EPOLLERR | EPOLLPRI;
constexpr std::uint32_t socket_events = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLPRI | EPOLLET;

bool has_bytes(int socket) noexcept {
  pollfd watched{socket, POLLIN, 0};
  return poll(&watched, 1, 0) > 0 && watched.revents == POLLIN;
}

}  // namespace

epoll_set::epoll_set(std::uint64_t runtime, int alarm, std::uint32_t alarm_events)
    : runtime_{runtime}, epoll_{alarm >= 0 ? epoll_create1(EPOLL_CLOEXEC) : -1} {
  epoll_event wanted{.events = alarm_events, .data = {.ptr = nullptr}};
  if (!epoll_ || epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, alarm, &wanted) != 0)
    throw std::system_error{last_error(),
                            "ldb: each worker needs two descriptors, or three with io_uring; raise RLIMIT_NOFILE, "
                            "or lower LDB_WORKERS"};
}

bool epoll_set::dispatch(std::int64_t timeout_ns) noexcept {
  const int most_polls = worker::current()->needs_every_event() ? most_polls_in_a_row : 1;
  bool was_alarmed = false;
  for (int polls = 0; polls < most_polls; ++polls)
    if (dispatch_batch(polls == 0 ? timeout_ns : 0, was_alarmed) < events_per_poll) break;
  return was_alarmed;
}

// Gives the number of events.
long epoll_set::dispatch_batch(std::int64_t timeout_ns, bool& was_alarmed) noexcept {
  std::array<epoll_event, events_per_poll> events;
  long count = -1;
  if (timeout_ns > 0) {
    const timespec timeout = to_timespec(timeout_ns);
    if (has_precise_wait_) {
      count = syscall(SYS_epoll_pwait2, epoll_.get(), events.data(), events_per_poll, &timeout, nullptr, 0);
      has_precise_wait_ = count >= 0 || errno == EINTR;
    }
    if (pollfd self{epoll_.get(), POLLIN, 0}; !has_precise_wait_) ppoll(&self, 1, &timeout, nullptr);
  }
  if (count < 0)
    count = epoll_wait(epoll_.get(), events.data(), events_per_poll, timeout_ns == poller::no_timeout ? -1 : 0);
  if (count <= 0) return 0;

  const std::span ready = std::span{events}.first(static_cast<std::size_t>(count));
  for (const epoll_event& event : ready) prefetch_lines(event.data.ptr, 0, sizeof(descriptor));
  const std::uint64_t now = ticks_if_recording();
  for (const epoll_event& event : ready) {
    auto* const target = static_cast<descriptor*>(event.data.ptr);
    was_alarmed |= target == nullptr;
    if (target == nullptr) continue;
    target->on_edge((event.events & ~std::uint32_t{EPOLLOUT}) != 0,
                    (event.events & (EPOLLOUT | EPOLLHUP | EPOLLERR)) != 0, (event.events & hang_up_events) != 0, now);
  }
  return count;
}

// A new registration reports what is ready already, so no edge is lost before it.
io_status epoll_set::add(int number, descriptor& target, std::uint32_t events) noexcept {
  worker::current()->note_io();
  is_in_use_.store(true, relaxed);
  epoll_event wanted{.events = events, .data = {.ptr = &target}};
  return status_of_call(epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, number, &wanted));
}

// Under the descriptor's lock.
io_status epoll_set::move_here(descriptor& target) noexcept {
  descriptor::registration& registered = target.registered;
  const bool in_this_runtime = registered.runtime == runtime_;
  // With a reader and a writer on two workers, it would move at every wait.
  if (in_this_runtime && (registered.epoll == epoll_.get() || !target.waiters().empty())) return 0;

  const io_status added = add(target.number(), target, socket_events);
  if (added < 0 && added != -EEXIST) return in_this_runtime ? 0 : added;
  // Another runtime's instance may be gone, and its number in other use. If it is not, its events do no harm.
  if (in_this_runtime) epoll_ctl(registered.epoll, EPOLL_CTL_DEL, target.number(), nullptr);
  registered = {runtime_, epoll_.get(), fork_generation()};
  return 0;
}

io_status epoll_set::wait_for_edge(const io_wait& wait, direction way, std::uint32_t edges_before,
                                   std::uint64_t* ready_ticks) noexcept {
  descriptor& target = wait.target;
  std::unique_lock guard{target.lock()};
  if (target.is_closed()) return status_of(outcome::closed);
  if (target.edges(way) != edges_before) return 0;
  if (target.type() != descriptor::kind::borrowed)
    if (const io_status moved = move_here(target); moved < 0) return moved;

  io_waiter mine;
  mine.awaited = way;
  mine.wants_edges = true;
  current_thread().state->io_streak = 0;
  const outcome how = wait_in(target.waiters(), guard, mine, wait.point(), wait.until, cancellation::honoured);
  if (ready_ticks != nullptr) *ready_ticks = mine.ready_ticks;
  return status_of(how);
}

// Its owner may close it between waits without telling us, so it is registered for this wait only.
io_status epoll_set::wait_for_borrowed(const io_wait& wait, int events, std::uint32_t edges_before) noexcept {
  const std::uint32_t wanted = static_cast<std::uint16_t>(events) | std::uint32_t{EPOLLONESHOT};
  // epoll tells registrations apart by number, and another waiter or one of ldb's sockets may want this one too.
  const unique_fd duplicate{fcntl(wait.target.number(), F_DUPFD_CLOEXEC, 0)};
  const int number = duplicate ? duplicate.get() : wait.target.number();
  io_status status = add(number, wait.target, wanted);
  if (status < 0) return status;
  status = wait_for_edge(wait, direction_of(events), edges_before);
  epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, number, nullptr);
  return status;
}

io_status epoll_set::wait_ready(const io_wait& wait, int events, std::uint32_t edges_before) noexcept {
  if (wait.target.type() == descriptor::kind::borrowed) return wait_for_borrowed(wait, events, edges_before);
  return wait_for_edge(wait, direction_of(events), edges_before);
}

io_status epoll_set::receive(const io_wait& wait, reception& into) noexcept {
  descriptor& target = wait.target;
  watch_arrivals(target);
  const std::uint32_t edges = target.edges(direction::in);
  if (!target.is_drained(edges)) {
    const io_status status = into.try_now(target.number());
    const bool was_short = status > 0 && static_cast<std::size_t>(status) < into.room().size();
    if (was_short && target.type() == descriptor::kind::tcp) target.note_drained(edges);
    if (status != -EAGAIN) return status;
    // At urgent data TCP gives up if a signal or a ring's work is pending, and the bytes behind it bring no new edge.
    if (target.type() == descriptor::kind::tcp && target.is_irregular() && has_bytes(target.number())) return -EAGAIN;
  }

  std::uint64_t ready_ticks = 0;
  const io_status waited = wait_for_edge(wait, direction::in, edges, &ready_ticks);
  into.note_ready(ready_ticks);
  if (waited != status_of(outcome::timed_out)) return waited < 0 ? waited : -EAGAIN;
  const io_status last_try = into.try_now(target.number());
  return last_try == -EAGAIN ? waited : last_try;
}

}  // namespace ldb::detail
