#include <sys/syscall.h>

#include <ldb/fs.hpp>
#include <string>

#include "runtime/fs/open_file.hpp"

namespace ldb::fs {
namespace {

using namespace detail;

// RESOLVE_BENEATH gives up when any rename on the system races with a "..".
constexpr int most_open_attempts = 8;

// O_NONBLOCK keeps a FIFO from waiting for its other end, which nothing could interrupt on the pool.
open_how how_to_open(int flags, mode_t mode, bool stays_beneath) noexcept {
  const bool creates = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
  open_how how{};
  how.flags = static_cast<unsigned>(flags | O_CLOEXEC | ((flags & O_PATH) != 0 ? 0 : O_NONBLOCK));
  how.mode = creates ? mode & ALLPERMS : 0;
  how.resolve = stays_beneath ? RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS : 0;
  return how;
}

// -EAGAIN if it might have to wait. To open for writing can, even on a cached path: an overlay copies the file first.
io_status open_if_cached(int folder, const std::string& path, open_how how) noexcept {
  if ((how.flags & (O_ACCMODE | O_CREAT | O_TRUNC)) != O_RDONLY) return -EAGAIN;
  how.resolve |= RESOLVE_CACHED;
  const io_status status = status_of_call(syscall(SYS_openat2, folder, path.c_str(), &how, sizeof how));
  const bool may_be_unsupported = status == -ENOSYS || status == -EINVAL || status == -EPERM;
  return may_be_unsupported || status == -EINTR ? -EAGAIN : status;
}

// The policy must see a descriptor as taken from when the call is made. By its end, all have made theirs.
struct expected_descriptor {
  expected_descriptor() noexcept { count(1); }
  expected_descriptor(const expected_descriptor&) = delete;
  ~expected_descriptor() { count(-1); }

  static void count(std::int64_t change) noexcept {
    gauge::note_expected(change);
    if (worker* const here = worker::current()) here->observing().count_descriptors(change);
  }
};

io_status open_slowly(descriptor& target, int folder, std::string& path, open_how how, deadline until) noexcept {
  const expected_descriptor meanwhile;
  const file_call call{.what = file_call::kind::open, .number = folder, .bytes = path.data(), .how = &how};
  io_status status = -EAGAIN;
  for (int attempt = 0; status == -EAGAIN && attempt < most_open_attempts; ++attempt) {
    // Only a lease refuses that often, and only a blocking open waits for it to be broken.
    if (attempt == most_open_attempts - 1) how.flags &= ~std::uint64_t{O_NONBLOCK};
    status = call_slowly(target, call, until);
  }
  return status;
}

// An offset that no file can have must not turn into at_position.
template <typename Step>
result<std::size_t> transfer_at(open_file* file, std::optional<std::uint64_t> offset, Step step) {
  const io_status status = operate_on_file(file, [&](open_file& opened) -> io_status {
    if (offset > last_file_offset) return -EINVAL;
    return step(opened, offset ? static_cast<std::int64_t>(*offset) : file_call::at_position);
  });
  if (status < 0) return error_of(status);
  return static_cast<std::size_t>(status);
}

}  // namespace

result<file> file::open_in(const file* folder, std::string_view path, int flags, mode_t mode, deadline until) {
  if (path.find('\0') != std::string_view::npos) return error_of(-EINVAL);
  const ordered_operation ordered{nullptr};
  std::string terminated{path};
  const open_how how = how_to_open(flags, mode, folder != nullptr);

  io_status status = status_of(outcome::cancelled);
  if (folder != nullptr) {
    status = operate_on_file(folder->open_, [&](open_file& opened) {
      const int number = opened.handle().number();
      const io_status quick = open_if_cached(number, terminated, how);
      return quick != -EAGAIN ? quick : open_slowly(opened.handle(), number, terminated, how, until);
    });
  } else if (begin_io() && (status = open_if_cached(AT_FDCWD, terminated, how)) == -EAGAIN) {
    const descriptor_owner stand_in{descriptor::borrow(0), descriptor::destroy};  // a wait needs a target
    status = open_slowly(*stand_in, AT_FDCWD, terminated, how, until);
  }
  if (status < 0) return error_of(status);

  unique_fd opened{static_cast<int>(status)};
  file made;
  made.open_ = new open_file{std::move(opened), flags};
  return made;
}

file::~file() { delete open_; }

void file::close() noexcept {
  if (open_ != nullptr) open_->close();
}

int file::native_handle() const noexcept {
  return open_ != nullptr && !open_->handle().is_closed() ? open_->handle().number() : -1;
}

result<std::size_t> file::read_into(std::span<char> into, place offset, deadline until) const {
  return transfer_at(open_, offset, [&](open_file& opened, std::int64_t at) { return opened.read(into, at, until); });
}

result<std::size_t> file::write_some(std::string_view bytes, place offset, deadline until) {
  return transfer_at(open_, offset, [&](open_file& opened, std::int64_t at) { return opened.write(bytes, at, until); });
}

result<void> file::flush(deadline until) {
  const io_status status = operate_on_file(open_, [&](open_file& opened) { return opened.sync(until); });
  if (status < 0) return error_of(status);
  return {};
}

result<struct ::stat> file::read_status(deadline until) const {
  struct ::stat found{};
  const io_status status = operate_on_file(open_, [&](open_file& opened) { return opened.stat(found, until); });
  if (status < 0) return error_of(status);
  return found;
}

}  // namespace ldb::fs
