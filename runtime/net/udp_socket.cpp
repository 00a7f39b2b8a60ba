#include <ldb/net/udp_socket.hpp>

#include "runtime/net/sockets.hpp"

namespace ldb::net {

using namespace detail;

result<udp_socket> udp_socket::bind(std::string_view address, deadline until) {
  return bind_socket(address, SOCK_DGRAM, until).transform([](descriptor* bound) { return udp_socket{bound}; });
}

result<udp_socket> udp_socket::connect(std::string_view text, deadline until) {
  result<std::vector<address>> peers = address::resolve(text, until);
  if (!peers) return peers.error();
  prefer_ipv4(*peers);  // nothing tells whether a peer listens, so choose as bind() does
  std::error_code failure;
  for (const address& peer : *peers) {
    result<unique_fd> opened = open_socket(peer.family(), SOCK_DGRAM);
    if (opened && ::connect(opened->get(), peer.native(), peer.native_size()) == 0)
      return udp_socket{descriptor::adopt(std::move(*opened), descriptor::kind::datagram)};
    failure = last_error();
  }
  return failure;
}

result<datagram> udp_socket::receive_datagram(std::span<char> into, deadline until) {
  sockaddr_storage sender{};
  reception bytes{into, &sender};
  const io_status status = operate_on(
      descriptor_, [&](descriptor& socket) { return receive({socket, trace::reason::io_read, until}, bytes); });
  if (status < 0) return error_of(status);
  return datagram{static_cast<std::size_t>(status), (bytes.header().msg_flags & MSG_TRUNC) != 0,
                  address{reinterpret_cast<const sockaddr*>(&sender), bytes.header().msg_namelen}};
}

result<void> udp_socket::send_datagram(std::string_view bytes, const address* peer, deadline until) {
  const io_status status = operate_on(descriptor_, [&](descriptor& socket) {
    return retry_when_ready({socket, trace::reason::io_write, until}, POLLOUT, [&] {
      return status_of_call(sendto(socket.number(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL,
                                   peer != nullptr ? peer->native() : nullptr,
                                   peer != nullptr ? peer->native_size() : 0));
    });
  });
  if (status < 0) return error_of(status);
  return {};
}

}  // namespace ldb::net
