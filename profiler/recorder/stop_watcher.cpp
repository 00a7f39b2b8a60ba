#include "profiler/recorder/stop_watcher.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "base/service_thread.hpp"

namespace ldb::detail {

stop_watcher::stop_watcher(std::function<void()> on_continued)
    : poller_{epoll_create1(EPOLL_CLOEXEC)}, finishing_{eventfd(0, EFD_CLOEXEC)} {
  epoll_event wanted{.events = EPOLLIN, .data = {}};
  if (epoll_ctl(poller_.get(), EPOLL_CTL_ADD, finishing_.get(), &wanted) != 0) return;
  try {
    thread_ = start_service_thread("ldb-stops", [this, tell = std::move(on_continued)] {
      for (epoll_event ready{}; epoll_wait(poller_.get(), &ready, 1, -1) < 0 && errno == EINTR;) tell();
    });
  } catch (const std::system_error&) {
    poller_ = unique_fd{};
  }
}

stop_watcher::~stop_watcher() {
  if (!thread_.joinable()) return;
  eventfd_write(finishing_.get(), 1);
  thread_.join();
}

}  // namespace ldb::detail
