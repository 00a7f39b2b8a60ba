#include <chrono>
#include <ldb/net/stream.hpp>
#include <ldb/this_thread.hpp>

#include "runtime/net/sockets.hpp"

namespace ldb::net {
namespace {

using namespace detail;

// A Unix listener whose queue is full gives no event when there is room again.
constexpr std::chrono::milliseconds full_queue_pause{1};

io_status connect_unix(int socket, const address& peer, deadline until) noexcept {
  for (;;) {
    const io_status status = status_of_call(::connect(socket, peer.native(), peer.native_size()));
    if (status != -EAGAIN) return status;
    if (until.expired()) return status_of(outcome::timed_out);
    if (!sleep_until(std::min(until, deadline{full_queue_pause}))) return status_of(outcome::cancelled);
  }
}

io_status connect_tcp(descriptor& socket, const address& peer, deadline until) noexcept {
  return retry_when_ready({socket, trace::reason::io_connect, until}, POLLOUT, [&]() -> io_status {
    // Asked again, connect() tells how the first attempt stands.
    const io_status status = status_of_call(::connect(socket.number(), peer.native(), peer.native_size()));
    if (status == -EINPROGRESS || status == -EALREADY) return -EAGAIN;
    if (status == -EAGAIN) return -EADDRNOTAVAIL;  // out of local ports; no event would follow
    return status == -EISCONN ? 0 : status;
  });
}

}  // namespace

result<stream> stream::connect_to_any(std::string_view text, deadline until) {
  const result<std::vector<address>> peers = address::resolve(text, until);
  if (!peers) return peers.error();
  std::error_code failure;
  for (const address& peer : *peers) {
    result<stream> connected = connect_to(peer, until);
    if (connected || connected.error().category() == error_category()) return connected;
    // That this machine lacks IPv6 says less than that the IPv4 peer refused.
    if (!failure || connected.error() == std::errc::connection_refused) failure = connected.error();
  }
  return failure;
}

result<stream> stream::connect_to(const address& peer, deadline until) {
  result<unique_fd> opened = open_socket(peer.family(), SOCK_STREAM);
  if (!opened) return opened.error();
  const bool is_unix = peer.family() == AF_UNIX;
  stream made{descriptor::adopt(std::move(*opened), is_unix ? descriptor::kind::unix_stream : descriptor::kind::tcp)};
  // The accept follows this, but this must not follow every other connect.
  if (!is_unix) race_detector::publish(std::exchange(made.descriptor_->race_token, nullptr));
  const io_status status = operate_on(made.descriptor_, [&](descriptor& socket) {
    return is_unix ? connect_unix(socket.number(), peer, until) : connect_tcp(socket, peer, until);
  });
  if (status < 0) return error_of(status);
  find_race_token(*made.descriptor_);
  return made;
}

result<std::size_t> stream::read_into(std::span<char> into, deadline until) {
  reception bytes{into};
  const io_status status = operate_on(descriptor_, [&](descriptor& socket) {
    return into.empty() ? 0 : detail::receive({socket, trace::reason::io_read, until}, bytes);
  });
  if (status < 0) return error_of(status);
  race_detector::note_written(into.data(), static_cast<std::size_t>(status));
  return static_cast<std::size_t>(status);
}

result<buffer> stream::read_into_pool(deadline until) {
  reception bytes{reception::from_pool{}};
  const io_status status = operate_on(
      descriptor_, [&](descriptor& socket) { return detail::receive({socket, trace::reason::io_read, until}, bytes); });
  if (status < 0) return error_of(status);
  if (status == 0) return errc::closed;
  return buffer{bytes.take_lent(), static_cast<std::size_t>(status)};
}

result<std::size_t> stream::write_some(std::string_view bytes, deadline until) {
  race_detector::note_read(bytes.data(), bytes.size());
  const io_status status = operate_on(descriptor_, [&](descriptor& socket) -> io_status {
    if (bytes.empty()) return 0;
    return retry_when_ready({socket, trace::reason::io_write, until}, POLLOUT, [&] {
      return status_of_call(send(socket.number(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL));
    });
  });
  if (status < 0) return error_of(status);
  return static_cast<std::size_t>(status);
}

result<void> stream::shutdown_write() noexcept {
  const ordered_operation ordered{descriptor_};
  const descriptor::use open{descriptor_};
  if (!open) return errc::closed;
  if (shutdown(descriptor_->number(), SHUT_WR) != 0) return last_error();
  return {};
}

result<address> stream::peer_address() const noexcept { return address_of(descriptor_, getpeername); }

}  // namespace ldb::net
