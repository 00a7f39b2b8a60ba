#pragma once

#include <cstddef>
#include <cstdint>
#include <ldb/detail/socket.hpp>
#include <ldb/net/buffer.hpp>
#include <span>
#include <string_view>

namespace ldb::fs {
class file;
}

namespace ldb::net {

// A TCP or Unix connection. One thread may read while another writes. A read that fails has taken no bytes, and no
// write raises SIGPIPE. TCP_NODELAY is on.
class stream : public detail::socket {
 public:
  stream() = default;

  // Tries each of the host's addresses in turn.
  static result<stream> connect(std::string_view address, deadline until = forever) {
    const detail::keep_caller_frame here;
    return connect_to_any(address, until);
  }

  // Gives the number of bytes, which is zero at the end of the stream.
  result<std::size_t> read(std::span<char> into, deadline until = forever) {
    const detail::keep_caller_frame here;
    return read_into(into, until);
  }

  // Takes a buffer only once bytes have come, so an idle connection holds none. Gives errc::closed at the end.
  result<buffer> receive(deadline until = forever) {
    const detail::keep_caller_frame here;
    return read_into_pool(until);
  }

  // After a failure, part of the bytes may have been sent. Use write() if you must know how many.
  result<void> write_all(std::string_view bytes, deadline until = forever) {
    do {
      const result<std::size_t> written = write(bytes, until);
      if (!written) return written.error();
      bytes.remove_prefix(*written);
    } while (!bytes.empty());
    return {};
  }

  // Waits until the socket takes some of the bytes, and gives their number.
  result<std::size_t> write(std::string_view bytes, deadline until = forever) {
    const detail::keep_caller_frame here;
    return write_some(bytes, until);
  }

  // Sends `count` bytes of the file from `offset` on, and gives their number, which is smaller only if the file ends
  // first. It leaves the file's position alone. After a failure, part of the bytes may have been sent.
  result<std::size_t> send_file(const fs::file& source, std::uint64_t offset, std::size_t count,
                                deadline until = forever) {
    for (std::size_t sent = 0;;) {
      const result<std::size_t> piece = send_file_some(source, offset + sent, count - sent, until);
      if (!piece) return piece;
      sent += *piece;
      if (*piece == 0 || sent == count) return sent;
      if (until.expired()) return errc::timed_out;  // a slow disk and a fast peer would never let a wait time out
    }
  }

  // Is to send_file() what write() is to write_all(). Gives zero at the end of the file.
  result<std::size_t> send_file_some(const fs::file& source, std::uint64_t offset, std::size_t count,
                                     deadline until = forever) {
    const detail::keep_caller_frame here;
    return send_from(source, offset, count, until);
  }

  // The peer reads the end of the stream, and may go on sending.
  result<void> shutdown_write() noexcept;

  result<address> peer_address() const noexcept;

 private:
  friend class listener;

  explicit stream(detail::descriptor* opened) noexcept : socket{opened} {}

  static result<stream> connect_to_any(std::string_view address, deadline until);
  static result<stream> connect_to(const address& peer, deadline until);
  result<std::size_t> read_into(std::span<char> into, deadline until);
  result<buffer> read_into_pool(deadline until);
  result<std::size_t> write_some(std::string_view bytes, deadline until);
  result<std::size_t> send_from(const fs::file& source, std::uint64_t offset, std::size_t count, deadline until);
};

}  // namespace ldb::net
