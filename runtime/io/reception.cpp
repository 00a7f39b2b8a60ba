#include "runtime/io/reception.hpp"

#include <cstring>

#include "profiler/recorder/recorder.hpp"
#include "runtime/io/buffer_pool.hpp"
#include "runtime/io/descriptor.hpp"

namespace ldb::detail {

reception::reception(from_pool) noexcept : vector_{nullptr, net::buffer::max_size}, pooled_{true} {}

void reception::want_arrival(descriptor& source) noexcept {
  stamp_arrivals(source);
  wants_stamp_ = true;
}

msghdr* reception::prepare_header() noexcept {
  if (sender_ == nullptr && !wants_stamp_) return nullptr;
  header_ = {};
  header_.msg_iov = &vector_;
  header_.msg_iovlen = 1;
  header_.msg_name = sender_;
  header_.msg_namelen = sender_ != nullptr ? sizeof *sender_ : 0;
  if (wants_stamp_) {
    std::memset(control_, 0, sizeof control_);
    header_.msg_control = control_;
    header_.msg_controllen = sizeof control_;
  }
  return &header_;
}

io_status reception::try_now(int socket) noexcept {
  if (pooled_) {
    lend(borrow_buffer());
    if (lent_ == nullptr) return -ENOMEM;
    vector_.iov_base = lent_;
  }
  msghdr* const header = prepare_header();
  const io_status status =
      status_of_call(header != nullptr ? recvmsg(socket, header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC)
                                       : recv(socket, vector_.iov_base, vector_.iov_len, MSG_DONTWAIT));
  if (status <= 0) lend(nullptr);  // a thread that goes on to wait holds no buffer
  return status;
}

void reception::lend(char* buffer) noexcept {
  if (char* const earlier = std::exchange(lent_, buffer)) give_back_buffer(earlier);
}

socket_arrival reception::arrival(const descriptor& source) const noexcept {
  recorder& active = *active_recorder();
  const std::uint64_t now = active.clock().before();
  const std::uint64_t first = source.watched_in_round.load(relaxed) == active.arrivals().round()
                                  ? active.arrivals().note_read(source.number(), now)
                                  : 0;
  const auto first_before = [&](std::uint64_t ticks) {
    return first != 0 ? active.clock().nanoseconds_between(first, ticks) : 0;
  };
  const cmsghdr* const message = CMSG_FIRSTHDR(&header_);
  if (message != nullptr && message->cmsg_level == SOL_SOCKET && message->cmsg_type == SCM_TIMESTAMPNS) {
    timespec stamp{};
    std::memcpy(&stamp, CMSG_DATA(message), sizeof stamp);
    const std::int64_t age = read_clock(CLOCK_REALTIME) - to_nanoseconds(stamp);
    if (age >= 0) return {now, static_cast<std::uint64_t>(age), first_before(now)};
  }
  const std::uint64_t seen = ready_ticks_ != 0 ? ready_ticks_ : now;  // all that a Unix stream can tell
  return {seen, 0, first_before(seen)};
}

void stamp_arrivals(descriptor& socket) noexcept {
  if (!recording.load(relaxed) || socket.stamps_arrivals.load(relaxed)) return;
  socket.stamps_arrivals.store(true, relaxed);
  const int on = 1;
  setsockopt(socket.number(), SOL_SOCKET, SO_TIMESTAMPNS, &on, sizeof on);
}

void watch_arrivals(descriptor& socket) noexcept {
  if (!recording.load(acquire) || socket.type() == descriptor::kind::datagram) return;  // each has a stamp of its own
  arrival_watch& watch = active_recorder()->arrivals();
  const std::uint32_t round = watch.round();
  if (socket.watched_in_round.load(relaxed) == round) return;
  watch.add(socket.number());
  socket.watched_in_round.store(round, relaxed);
}

void forget_arrivals(const descriptor& socket) noexcept {
  recorder* const active = socket.watched_in_round.load(relaxed) != 0 ? active_recorder() : nullptr;
  if (active != nullptr) active->arrivals().remove(socket.number());
}

std::uint64_t ticks_if_recording() noexcept {
  const recorder* const active = recording.load(relaxed) ? active_recorder() : nullptr;
  return active != nullptr ? active->clock().before() : 0;
}

}  // namespace ldb::detail
