#pragma once

#include <cstdint>
#include <ldb/net/address.hpp>
#include <utility>

namespace ldb::detail {

class descriptor;

// What every kind of socket has. An empty or moved-from socket is a closed one.
class socket {
 public:
  socket() = default;
  socket(socket&& other) noexcept : descriptor_{std::exchange(other.descriptor_, nullptr)} {}
  socket& operator=(socket&& other) noexcept {
    socket dropped{std::move(other)};
    std::swap(descriptor_, dropped.descriptor_);
    return *this;
  }
  ~socket();

  // Any thread may call it, at any time. Waiting and later operations fail with errc::closed. When it returns, the
  // descriptor is closed, and the kernel writes to no buffer any more.
  void close() noexcept;

  bool is_open() const noexcept { return native_handle() >= 0; }

  // For socket options. -1 when closed.
  int native_handle() const noexcept;

  result<net::address> local_address() const noexcept;

  // The local port, which is how to learn the one that port 0 chose. Zero for a Unix socket, and when closed.
  std::uint16_t port() const noexcept { return local_address().value_or({}).port(); }

 protected:
  explicit socket(descriptor* opened) noexcept : descriptor_{opened} {}

  descriptor* descriptor_ = nullptr;
};

}  // namespace ldb::detail
