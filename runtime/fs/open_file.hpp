// What stands behind an fs::file: for each operation, the choice between doing it on the spot and sending it away.
#pragma once

#include <sys/stat.h>

#include <ldb/mutex.hpp>
#include <limits>
#include <memory>
#include <span>
#include <string_view>

#include "runtime/fs/medium.hpp"
#include "runtime/fs/page_cache.hpp"
#include "runtime/fs/slow_calls.hpp"
#include "runtime/io/operations.hpp"

namespace ldb::detail {

using descriptor_owner = std::unique_ptr<descriptor, decltype(&descriptor::destroy)>;

inline constexpr std::uint64_t last_file_offset = std::numeric_limits<std::int64_t>::max();

class open_file {
 public:
  // `opened` was opened with `flags` and O_NONBLOCK.
  open_file(unique_fd opened, int flags);
  open_file(const open_file&) = delete;
  open_file& operator=(const open_file&) = delete;
  ~open_file() { close(); }

  descriptor& handle() const noexcept { return *descriptor_; }
  void close() noexcept;

  // The rest need a descriptor::use. An offset may be file_call::at_position.

  io_status read(std::span<char> into, std::int64_t offset, deadline until) noexcept;
  io_status write(std::string_view bytes, std::int64_t offset, deadline until) noexcept;
  io_status sync(deadline until) noexcept;
  io_status stat(struct ::stat& into, deadline until) noexcept;

  // How many bytes from `offset` on, up to `most`, can be had without waiting. Zero if the file ends there, or in
  // doubt.
  std::size_t cached_run(std::uint64_t offset, std::size_t most) noexcept;

 private:
  template <typename Step>
  io_status in_turn(std::int64_t offset, deadline until, Step step) noexcept;
  io_status fill(std::span<char> into, std::int64_t offset, deadline until) noexcept;
  io_status read_if_cached(std::span<char> into, std::int64_t offset) noexcept;
  io_status read_stream(std::span<char> into, std::int64_t offset, deadline until) noexcept;
  int number() const noexcept { return descriptor_->number(); }

  const descriptor_owner descriptor_;
  const medium medium_;
  page_cache_probe cache_;

  // io_uring does not lock the position, so two writes could land on each other. A system call does, and a worker would
  // wait for that lock behind a cold read on the pool.
  mutex position_{"file position"};
};

// Runs `step(open_file&)`, which gives an io_status, as one operation on the file.
template <typename Step>
io_status operate_on_file(open_file* file, Step step) {
  if (!begin_io()) return status_of(outcome::cancelled);
  descriptor* const target = file != nullptr ? &file->handle() : nullptr;
  const ordered_operation ordered{target};
  const descriptor::use open{target};
  return open ? step(*file) : status_of(outcome::closed);
}

}  // namespace ldb::detail
