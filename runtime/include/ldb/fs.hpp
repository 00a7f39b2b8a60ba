// Files that park the thread, not its worker, while the disk works.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <ldb/deadline.hpp>
#include <ldb/detail/path_view.hpp>
#include <ldb/result.hpp>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

namespace ldb {
namespace net {
class stream;
}

namespace detail {

class open_file;

}  // namespace detail

namespace fs {

// An open file, which any number of threads may use at once. An empty or moved-from file is a closed one.
//
// What the kernel has cached is served on the spot. The rest goes to io_uring or to the blocking pool. A deadline, a
// cancellation or close() withdraws an operation that is still queued there. One that the disk has begun runs to its
// end and gives its true result. So an operation that fails in one of those ways has done nothing, and the kernel never
// touches a buffer after the call has returned.
//
// A FIFO or a terminal waits as a socket does, and can always be interrupted.
class file {
 public:
  static constexpr mode_t default_mode = 0666;

  file() = default;
  file(file&& other) noexcept : open_{std::exchange(other.open_, nullptr)} {}
  file& operator=(file&& other) noexcept {
    file dropped{std::move(other)};
    std::swap(open_, dropped.open_);
    return *this;
  }
  ~file();

  // Takes the flags and the mode of open(2), and adds O_CLOEXEC. It never waits for the other end of a FIFO: to open
  // one for writing fails with ENXIO until it has a reader.
  static result<file> open(detail::path_view path, int flags = O_RDONLY, mode_t mode = default_mode,
                           deadline until = forever) {
    const detail::keep_caller_frame here;
    return open_in(nullptr, path.text, flags, mode, until);
  }

  // Opens a path relative to `folder`. Fails with EXDEV if the path or a symbolic link in it is absolute, or leads out.
  static result<file> open_beneath(const file& folder, detail::path_view path, int flags = O_RDONLY,
                                   mode_t mode = default_mode, deadline until = forever) {
    const detail::keep_caller_frame here;
    return open_in(&folder, path.text, flags, mode, until);
  }

  // Gives the number of bytes, which is zero at the end. A file on disk fills `into`, unless it ends or a failure comes
  // first. Calls of read() and write() take turns, since they share the file's position.
  result<std::size_t> read(std::span<char> into, deadline until = forever) {
    const detail::keep_caller_frame here;
    return read_into(into, std::nullopt, until);
  }

  // Leaves the position alone.
  result<std::size_t> read_at(std::span<char> into, std::uint64_t offset, deadline until = forever) const {
    const detail::keep_caller_frame here;
    return read_into(into, offset, until);
  }

  // Gives the number of bytes written, which may be fewer, as when the disk fills.
  result<std::size_t> write(std::string_view bytes, deadline until = forever) {
    const detail::keep_caller_frame here;
    return write_some(bytes, std::nullopt, until);
  }

  result<std::size_t> write_at(std::string_view bytes, std::uint64_t offset, deadline until = forever) {
    const detail::keep_caller_frame here;
    return write_some(bytes, offset, until);
  }

  // After a failure, part of the bytes may have been written.
  result<void> write_all(std::string_view bytes, deadline until = forever) {
    do {
      const result<std::size_t> written = write(bytes, until);
      if (!written) return written.error();
      bytes.remove_prefix(*written);
    } while (!bytes.empty());
    return {};
  }

  // fsync(2). Call it to learn whether the writes reached the disk: close() does not tell.
  result<void> sync(deadline until = forever) {
    const detail::keep_caller_frame here;
    return flush(until);
  }

  result<struct ::stat> stat(deadline until = forever) const {
    const detail::keep_caller_frame here;
    return read_status(until);
  }

  result<std::uint64_t> size(deadline until = forever) const {
    return stat(until).transform([](const struct ::stat& found) { return static_cast<std::uint64_t>(found.st_size); });
  }

  // Any thread may call it, at any time. It returns once running operations have ended and the descriptor is closed.
  // Later operations fail with errc::closed.
  void close() noexcept;

  bool is_open() const noexcept { return native_handle() >= 0; }

  // -1 when closed.
  int native_handle() const noexcept;

 private:
  friend class net::stream;

  using place = std::optional<std::uint64_t>;  // none is the file's position

  static result<file> open_in(const file* folder, std::string_view path, int flags, mode_t mode, deadline until);
  result<std::size_t> read_into(std::span<char> into, place offset, deadline until) const;
  result<std::size_t> write_some(std::string_view bytes, place offset, deadline until);
  result<void> flush(deadline until);
  result<struct ::stat> read_status(deadline until) const;

  detail::open_file* open_ = nullptr;
};

}  // namespace fs
}  // namespace ldb
