#include "runtime/io/uring_reactor.hpp"

#include <poll.h>
#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <limits>
#include <system_error>

namespace ldb::detail {
namespace {

// Any other user data is the address of an operation.
constexpr std::uint64_t unwatched = 0;
constexpr std::uint64_t wake_call = 1;

// By then the ring has cost a connection about what it takes to join an epoll set and to leave it.
constexpr std::uint8_t most_ring_reads = 4;

constexpr std::size_t wakes_per_batch = 64;
constexpr unsigned completions_fetched_ahead = 3;
constexpr std::size_t longest_read = std::numeric_limits<int>::max();
constexpr std::size_t longest_file_call_on_worker = 1 << 20;

// A cancellation can miss an operation that the kernel is retrying at that moment.
constexpr std::int64_t cancel_again_after = 10 * millisecond;

void prepare_file_call(io_uring_sqe& entry, const file_call& call) noexcept {
  const auto offset = static_cast<std::uint64_t>(call.offset);
  switch (call.what) {
    case file_call::kind::open:
      io_uring_prep_openat2(&entry, call.number, static_cast<const char*>(call.bytes), call.how);
      break;
    case file_call::kind::read:
      io_uring_prep_read(&entry, call.number, call.bytes, call.size, offset);
      break;
    case file_call::kind::write:
      io_uring_prep_write(&entry, call.number, call.bytes, call.size, offset);
      break;
    case file_call::kind::sync:
      io_uring_prep_fsync(&entry, call.number, 0);
      break;
  }
  // Otherwise the kernel tries it on the worker first, where an open can block and a long read would be copied.
  if (call.what == file_call::kind::open || call.size > longest_file_call_on_worker) entry.flags |= IOSQE_ASYNC;
}

}  // namespace

uring_reactor::uring_reactor(std::uint64_t runtime) : busy_sockets_{runtime, queues_.native().ring_fd, EPOLLIN} {
  if (wake_event_.number() < 0) throw std::system_error{last_error(), "eventfd"};
  provided_.register_with(queues_.native());
  listen_for_wake();
}

void uring_reactor::listen_for_wake() noexcept {
  queues_.queue(wake_call,
                [&](io_uring_sqe& entry) { io_uring_prep_poll_multishot(&entry, wake_event_.number(), POLLIN); });
}

// The ring is level-triggered in the set, so no completion is slept through, and no helper uses up its event.
void uring_reactor::poll(std::int64_t timeout_ns) noexcept {
  if (busy_sockets_.is_in_use()) {
    queues_.enter(0);
    busy_sockets_.dispatch(queues_.has_unsubmitted() ? 0 : timeout_ns);
  } else {
    queues_.enter(timeout_ns);
  }
  reap();
}

void uring_reactor::poll_for_owner() noexcept {
  if (busy_sockets_.is_in_use()) busy_sockets_.dispatch(0);
  queues_.enter(0);
  queues_.nudge_submitters();
  if (reap()) wake();
}

bool uring_reactor::reap() noexcept {
  bool took_wake = false;
  while (queues_.peek() != nullptr) {
    std::array<thread_record*, wakes_per_batch> woken;
    std::size_t count = 0;
    bool stopped_listening = false;
    const std::uint64_t now = ticks_if_recording();

    std::unique_lock guard{queues_.completions_lock()};
    for (const io_uring_cqe* done = nullptr; count < woken.size() && (done = queues_.peek()); queues_.consume()) {
      __builtin_prefetch(reinterpret_cast<const void*>(queues_.user_data_ahead(completions_fetched_ahead)), 1);
      if (done->user_data == wake_call) {
        took_wake = true;
        stopped_listening |= (done->flags & IORING_CQE_F_MORE) == 0;
      } else if (done->user_data != unwatched) {
        operation& ended = *reinterpret_cast<operation*>(done->user_data);
        ended.complete = true;
        ended.result = done->res;
        ended.ready_ticks = now;
        if ((done->flags & IORING_CQE_F_BUFFER) != 0)
          ended.buffer = provided_.take(static_cast<std::uint16_t>(done->flags >> IORING_CQE_BUFFER_SHIFT));
        if (ended.wait->settle(outcome::woken)) woken[count++] = &ended.wait->thread();
      }
    }
    guard.unlock();

    for (thread_record* const thread : std::span{woken}.first(count)) detail::wake(*thread);
    if (stopped_listening) listen_for_wake();
    if (stopped_listening || queues_.has_more()) queues_.enter(0);
  }
  return took_wake;
}

// Gives how the wait ended. The operation is complete either way, or was never started.
template <typename Prepare>
outcome uring_reactor::perform(const io_wait& wait, operation& mine, Prepare prepare) noexcept {
  io_waiter for_close;
  for_close.wait = &*mine.wait;
  {
    const std::lock_guard guard{wait.target.lock()};
    if (wait.target.is_closed()) return outcome::closed;
    wait.target.waiters().push_back(for_close);
  }
  worker::current()->note_io();
  mine.wait->thread().state->io_streak = 0;
  queues_.queue(reinterpret_cast<std::uintptr_t>(&mine), prepare);

  const outcome how = mine.wait->park(wait.point(), to_instant(wait.until), true);
  wait.target.withdraw(for_close);
  if (how != outcome::woken) retract(wait, mine);
  return how;
}

// The thread may be on another worker by now.
void uring_reactor::retract(const io_wait& wait, operation& mine) noexcept {
  for (outcome how = outcome::timed_out; how != outcome::woken;) {
    {
      const std::lock_guard guard{queues_.completions_lock()};
      if (mine.complete) return;
      mine.wait.emplace();
    }
    queues_.queue(unwatched, [&](io_uring_sqe& entry) { io_uring_prep_cancel(&entry, &mine, 0); });
    if (current() != this) queues_.enter(0);
    how = mine.wait->park(wait.point(), monotonic_now() + cancel_again_after, false);
  }
}

io_status uring_reactor::wait_ready(const io_wait& wait, int events, std::uint32_t) noexcept {
  operation mine;
  const outcome how = perform(wait, mine, [&](io_uring_sqe& entry) {
    io_uring_prep_poll_add(&entry, wait.target.number(), static_cast<std::uint16_t>(events));
  });
  if (how != outcome::woken) return status_of(how);
  return mine.result < 0 && mine.result != -ECANCELED ? mine.result : 0;
}

io_status uring_reactor::receive(const io_wait& wait, reception& into) noexcept {
  atomic<std::uint8_t>& ring_reads = wait.target.ring_reads;
  if (const std::uint8_t earlier = ring_reads.load(relaxed); earlier < most_ring_reads) {
    if (wait.target.type() == descriptor::kind::tcp) ring_reads.store(earlier + 1, relaxed);
    return receive_on_ring(wait, into);
  }
  const io_status status = busy_sockets_.receive(wait, into);
  if (status != -ENOSPC && status != -ENOMEM) return status;
  ring_reads.store(0, relaxed);  // epoll has no room for it
  return -EAGAIN;
}

io_status uring_reactor::receive_on_ring(const io_wait& wait, reception& into) noexcept {
  if (into.is_pooled() && !std::exchange(is_stocked_, true)) {
    const std::lock_guard guard{queues_.completions_lock()};
    provided_.stock();
  }

  operation mine;
  const int socket = wait.target.number();
  const outcome how = perform(wait, mine, [&](io_uring_sqe& entry) {
    if (msghdr* const header = into.prepare_header()) {
      io_uring_prep_recvmsg(&entry, socket, header, MSG_CMSG_CLOEXEC);
    } else {
      io_uring_prep_recv(&entry, socket, into.room().data(), std::min(into.room().size(), longest_read), 0);
    }
    entry.ioprio |= IORING_RECVSEND_POLL_FIRST;  // most reads have to wait, and a poll is cheaper than a failed read
    if (into.is_pooled()) {
      entry.flags |= IOSQE_BUFFER_SELECT;
      entry.buf_group = provided_buffers::group;
    }
  });
  into.lend(mine.buffer);
  into.note_ready(mine.ready_ticks);

  if (how == outcome::closed) return status_of(how);
  if (mine.result != -ECANCELED && mine.result != -EAGAIN && mine.result != -EINTR && mine.result != -ENOBUFS)
    return mine.result;
  if (how == outcome::cancelled) return status_of(how);

  // Most likely more sockets were ready at once than there are provided buffers.
  const io_status direct = into.try_now(socket);
  if (direct != -EAGAIN) return direct;
  if (how == outcome::timed_out) return status_of(how);
  const io_status waited = current()->wait_ready(wait, POLLIN, 0);
  return waited < 0 ? waited : -EAGAIN;
}

std::optional<io_status> uring_reactor::call_on_file(const io_wait& wait, const file_call& call) noexcept {
  operation mine;
  const outcome how = perform(wait, mine, [&](io_uring_sqe& entry) { prepare_file_call(entry, call); });
  if (!mine.complete) return status_of(how);

  // A ring cancels a call for which it cannot start a kernel thread, and its open is stricter than open(2).
  const bool was_refused = mine.result == -ECANCELED || mine.result == -EINTR || mine.result == -EAGAIN ||
                           (mine.result == -EINVAL && call.what == file_call::kind::open);
  if (!was_refused) return mine.result;
  if (how != outcome::woken) return status_of(how);
  return std::nullopt;
}

}  // namespace ldb::detail
