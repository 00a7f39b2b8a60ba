#pragma once

#include <cstdint>

#include "runtime/io/descriptor.hpp"

namespace ldb::detail {

// What lies behind a file, which decides how to tell that a call will not wait.
enum class medium : std::uint8_t {
  disk,      // RWF_NOWAIT tells, where the file system accepts it
  memory,    // tmpfs: nothing waits
  overlay,   // refuses RWF_NOWAIT, but mincore() sees the cache of the file underneath
  remote,    // even fstat() and close() may ask a server
  uncached,  // O_DIRECT, under which even RWF_NOWAIT waits for the disk
  stream,    // a FIFO or a character device: it does not block, and is polled as a socket is
};

// May park, the first time that it meets a file system without a device of its own.
medium find_medium(descriptor& opened, int flags) noexcept;

}  // namespace ldb::detail
