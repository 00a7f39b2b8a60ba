// sendfile() has no way to refuse a page that is not cached, so it gets only ranges that are known to be. Any other
// piece is read as fs::file reads it, which also starts the kernel reading ahead, and is sent from that copy.
//
// While it waits for the socket, a thread holds neither a buffer nor the file. So a slow peer costs no memory, and
// does not hold up the file's close().
#include <sys/sendfile.h>
#include <sys/socket.h>

#include <algorithm>
#include <ldb/fs.hpp>
#include <ldb/net/stream.hpp>
#include <new>

#include "runtime/fs/open_file.hpp"
#include "runtime/fs/sigpipe.hpp"
#include "runtime/net/sockets.hpp"

namespace ldb::net {
namespace {

using namespace detail;

constexpr std::size_t longest_copied_piece = 128 << 10;

io_status send_copy(int socket, open_file& source, std::int64_t offset, std::size_t count, deadline until) noexcept {
  if (pollfd room{socket, POLLOUT, 0}; poll(&room, 1, 0) == 0) return -EAGAIN;  // the piece would be read in vain
  const std::size_t size = std::min(count, longest_copied_piece);
  const std::unique_ptr<char[]> piece{new (std::nothrow) char[size]};
  if (piece == nullptr) return -ENOMEM;
  const io_status filled = source.read({piece.get(), size}, offset, until);
  if (filled <= 0) return filled;
  return status_of_call(send(socket, piece.get(), static_cast<std::size_t>(filled), MSG_DONTWAIT | MSG_NOSIGNAL));
}

// -EAGAIN if the socket is full.
io_status send_piece(int socket, open_file* source, std::uint64_t offset, std::size_t count, deadline until) noexcept {
  const descriptor::use open{source != nullptr ? &source->handle() : nullptr};
  if (!open) return status_of(outcome::closed);
  if (offset > last_file_offset) return -EINVAL;
  if (count == 0) return 0;

  auto position = static_cast<off_t>(offset);
  if (const std::size_t cached = source->cached_run(offset, count); cached > 0) {
    const io_status status = without_sigpipe(
        cached, [&] { return status_of_call(sendfile(socket, source->handle().number(), &position, cached)); });
    if (status != -EINVAL && status != -ENOSYS) return status;  // else its file system cannot splice
  }
  return send_copy(socket, *source, position, count, until);
}

}  // namespace

result<std::size_t> stream::send_from(const fs::file& source, std::uint64_t offset, std::size_t count, deadline until) {
  const io_status status = operate_on(descriptor_, [&](descriptor& socket) {
    return retry_when_ready({socket, trace::reason::io_write, until}, POLLOUT,
                            [&] { return send_piece(socket.number(), source.open_, offset, count, until); });
  });
  if (status < 0) return error_of(status);

  // A fast peer never makes the thread wait, and pieces this large would keep the worker for milliseconds.
  const auto sent = static_cast<std::size_t>(status);
  if (worker* const here = worker::current(); here != nullptr && sent >= longest_copied_piece && sent < count)
    here->yield();
  return sent;
}

}  // namespace ldb::net
