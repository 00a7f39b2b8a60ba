// Notices that the process was stopped: by a signal, a debugger or a cgroup's freezer.
//
// To the other probes a stopped worker looks like one that is blocked in a system call, or merely busy. A handler for
// SIGCONT would tell, but would make the program's own calls fail with EINTR. The kernel does that to epoll_wait()
// after a stop even without a handler, so a kernel thread of ldb's waits there, at no cost until then.
#pragma once

#include <functional>
#include <thread>

#include "base/file.hpp"

namespace ldb::detail {

class stop_watcher {
 public:
  // Calls `on_continued` after each stop. Without the descriptors or the thread for it, it does nothing.
  explicit stop_watcher(std::function<void()> on_continued);
  stop_watcher(const stop_watcher&) = delete;
  ~stop_watcher();

 private:
  unique_fd poller_;
  unique_fd finishing_;
  std::thread thread_;
};

}  // namespace ldb::detail
