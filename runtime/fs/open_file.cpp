#include "runtime/fs/open_file.hpp"

#include <fcntl.h>
#include <sys/uio.h>

#include <algorithm>
#include <ldb/blocking.hpp>

#include "runtime/fs/sigpipe.hpp"

namespace ldb::detail {
namespace {

// A worker copies this much in one call, so that a huge read yields now and then.
constexpr std::size_t longest_copy = 256 << 10;

// A ring's entry has 32 bits for the size.
constexpr std::size_t longest_transfer = 1 << 30;

file_call call_for(file_call::kind what, int number, std::span<const char> bytes, std::int64_t offset) noexcept {
  const auto size = static_cast<std::uint32_t>(std::min(bytes.size(), longest_transfer));
  return {what, number, const_cast<char*>(bytes.data()), size, offset};
}

}  // namespace

open_file::open_file(unique_fd opened, int flags)
    : descriptor_{descriptor::adopt(std::move(opened), descriptor::kind::file), descriptor::destroy},
      medium_{find_medium(*descriptor_, flags)} {
  fcntl(number(), F_SETFL, medium_ == medium::stream ? flags | O_NONBLOCK : flags & ~O_NONBLOCK);
  if (medium_ == medium::stream) descriptor_->race_token = token_of_unknown_peers();
}

void open_file::close() noexcept {
  // It may flush over the network. Without a thread for the pool, the worker has to wait for that.
  try {
    if (medium_ == medium::remote && !descriptor_->is_closed()) blocking([&] { descriptor_->close(); });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
  descriptor_->close();
}

template <typename Step>
io_status open_file::in_turn(std::int64_t offset, deadline until, Step step) noexcept {
  if (offset != file_call::at_position) return step();
  if (const result<void> taken = position_.lock(until); !taken)
    return status_of(static_cast<outcome>(taken.error().value()));
  const std::lock_guard turn{position_, std::adopt_lock};
  return descriptor_->is_closed() ? status_of(outcome::closed) : step();
}

io_status open_file::read(std::span<char> into, std::int64_t offset, deadline until) noexcept {
  if (into.empty()) return 0;
  if (medium_ == medium::stream) return read_stream(into, offset, until);
  return in_turn(offset, until, [&] { return fill(into, offset, until); });
}

// A short count may mean only that the next page is not cached, so this reads until a call gives nothing.
io_status open_file::fill(std::span<char> into, std::int64_t offset, deadline until) noexcept {
  for (io_status filled = 0;;) {
    io_status status = read_if_cached(into.first(std::min(into.size(), longest_copy)), offset);
    bool ends = false;
    if (status == -EAGAIN) {
      const file_call call = call_for(file_call::kind::read, number(), into, offset);
      status = call_slowly(*descriptor_, call, until);
      // After a short read, a direct one would be misaligned.
      ends = medium_ == medium::uncached && status < call.size;
    }
    if (status <= 0) return filled > 0 ? filled : status;

    filled += status;
    into = into.subspan(static_cast<std::size_t>(status));
    if (offset != file_call::at_position) offset += status;
    if (ends || into.empty() || (static_cast<std::size_t>(status) >= longest_copy && !begin_io())) return filled;
  }
}

// -EAGAIN if it might have to wait.
io_status open_file::read_if_cached(std::span<char> into, std::int64_t offset) noexcept {
  const auto read_now = [&](std::size_t size) {
    return call_directly(call_for(file_call::kind::read, number(), into.first(size), offset));
  };
  if (medium_ == medium::uncached) return -EAGAIN;
  if (medium_ == medium::memory || worker::current() == nullptr) return read_now(into.size());

  const iovec room{into.data(), into.size()};
  const io_status status = status_of_call(preadv2(number(), &room, 1, offset, RWF_NOWAIT));
  if (status != -EOPNOTSUPP && status != -ENOSYS && status != -EINTR) return status;
  if (medium_ != medium::overlay) return -EAGAIN;

  const off_t start = offset != file_call::at_position ? offset : lseek(number(), 0, SEEK_CUR);
  struct ::stat now{};
  if (start < 0 || fstat(number(), &now) != 0 || !S_ISREG(now.st_mode)) return -EAGAIN;
  if (start >= now.st_size) return read_now(into.size());
  const std::size_t size = std::min(into.size(), static_cast<std::size_t>(now.st_size - start));
  return cache_.holds_by_mapping(number(), static_cast<std::uint64_t>(start), size) ? read_now(size) : -EAGAIN;
}

io_status open_file::read_stream(std::span<char> into, std::int64_t offset, deadline until) noexcept {
  return retry_when_ready({*descriptor_, trace::reason::file, until}, POLLIN, [&]() -> io_status {
    const file_call call =
        call_for(file_call::kind::read, number(), into.first(std::min(into.size(), longest_copy)), offset);
    if (const io_status status = call_directly(call); status != 0) return status;
    // A FIFO also reads as ended before its first writer has come, but does not poll so.
    struct ::stat kind{};
    if (fstat(number(), &kind) != 0 || !S_ISFIFO(kind.st_mode)) return 0;
    pollfd watched{number(), POLLIN, 0};
    return poll(&watched, 1, 0) > 0 ? call_directly(call) : -EAGAIN;
  });
}

// Even a write into the cache may wait for the journal, or be throttled, and few file systems can say so beforehand.
io_status open_file::write(std::string_view bytes, std::int64_t offset, deadline until) noexcept {
  if (bytes.empty()) return 0;
  if (medium_ == medium::stream) bytes = bytes.substr(0, longest_copy);
  const file_call call = call_for(file_call::kind::write, number(), bytes, offset);
  if (medium_ == medium::stream)
    return retry_when_ready({*descriptor_, trace::reason::file, until}, POLLOUT,
                            [&] { return without_sigpipe(call.size, [&] { return call_directly(call); }); });
  return in_turn(offset, until, [&] {
    const bool is_quick = medium_ == medium::memory && bytes.size() <= longest_copy;
    return is_quick ? call_directly(call) : call_slowly(*descriptor_, call, until);
  });
}

io_status open_file::sync(deadline until) noexcept {
  return call_slowly(*descriptor_, {file_call::kind::sync, number()}, until);
}

io_status open_file::stat(struct ::stat& into, deadline until) noexcept {
  const auto call = [&] { return status_of_call(fstat(number(), &into)); };
  return medium_ == medium::remote ? call_on_pool(*descriptor_, until, call) : call();
}

std::size_t open_file::cached_run(std::uint64_t offset, std::size_t most) noexcept {
  if (medium_ != medium::disk && medium_ != medium::overlay && medium_ != medium::memory) return 0;
  struct ::stat now{};
  if (fstat(number(), &now) != 0 || !S_ISREG(now.st_mode) || offset >= static_cast<std::uint64_t>(now.st_size))
    return 0;
  const auto size = std::min({most, page_cache_probe::longest_range, static_cast<std::size_t>(now.st_size) - offset});
  if (medium_ == medium::memory) return size;
  const bool is_cached = medium_ == medium::overlay ? cache_.holds_by_mapping(number(), offset, size)
                                                    : cache_.holds(number(), offset, size);
  return is_cached ? size : 0;
}

}  // namespace ldb::detail
