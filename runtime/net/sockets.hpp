// What the kinds of socket share.
#pragma once

#include <ldb/net/address.hpp>
#include <span>
#include <string_view>

#include "runtime/io/operations.hpp"

namespace ldb::detail {

// It does not block, and no child inherits it.
result<unique_fd> open_socket(int family, int type) noexcept;

void set_option(int socket, int level, int option, int value) noexcept;

// So that a name such as localhost serves clients that know only IPv4.
void prefer_ipv4(std::vector<net::address>& addresses);

// Binds to the first of the addresses that this machine has.
result<descriptor*> bind_socket(std::string_view text, int type, deadline until);

// `call` is getsockname or getpeername.
result<net::address> address_of(descriptor* socket, int (*call)(int, sockaddr*, socklen_t*)) noexcept;

// Runs `step(descriptor&)`, which gives an io_status, as one operation on the socket.
template <typename Step>
io_status operate_on(descriptor* socket, Step step) {
  if (!begin_io()) return status_of(outcome::cancelled);
  const ordered_operation ordered{socket};
  const descriptor::use open{socket};
  return open ? step(*socket) : status_of(outcome::closed);
}

}  // namespace ldb::detail
