#pragma once

#include <sys/eventfd.h>

#include <cerrno>

#include "base/file.hpp"

namespace ldb::detail {

// What ends a worker's sleep. Each write is an edge, so the counter need never be read.
class wake_event {
 public:
  int number() const noexcept { return counter_.get(); }  // negative if there is none, and then errno says why

  void raise() const noexcept {
    const int saved_errno = errno;
    eventfd_write(counter_.get(), 1);
    errno = saved_errno;
  }

 private:
  const unique_fd counter_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
};

}  // namespace ldb::detail
