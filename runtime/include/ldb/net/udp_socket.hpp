#pragma once

#include <cstddef>
#include <ldb/detail/socket.hpp>
#include <span>
#include <string_view>

namespace ldb::net {

struct datagram {
  std::size_t size = 0;    // of what was stored
  bool truncated = false;  // the rest did not fit, and is gone
  address from;
};

class udp_socket : public detail::socket {
 public:
  udp_socket() = default;

  static result<udp_socket> bind(std::string_view address, deadline until = forever);

  // A socket that sends to this peer, and hears only from it.
  static result<udp_socket> connect(std::string_view address, deadline until = forever);

  result<datagram> receive_from(std::span<char> into, deadline until = forever) {
    const detail::keep_caller_frame here;
    return receive_datagram(into, until);
  }

  result<void> send_to(std::string_view bytes, const address& peer, deadline until = forever) {
    const detail::keep_caller_frame here;
    return send_datagram(bytes, &peer, until);
  }

  // For a socket from connect().
  result<void> send(std::string_view bytes, deadline until = forever) {
    const detail::keep_caller_frame here;
    return send_datagram(bytes, nullptr, until);
  }

 private:
  explicit udp_socket(detail::descriptor* opened) noexcept : socket{opened} {}

  result<datagram> receive_datagram(std::span<char> into, deadline until);
  result<void> send_datagram(std::string_view bytes, const address* peer, deadline until);
};

}  // namespace ldb::net
