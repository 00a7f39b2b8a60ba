#pragma once

#include <pthread.h>

#include <csignal>
#include <thread>
#include <utility>

#include "base/race_detector.hpp"

namespace ldb::detail {

class signals_blocked {
 public:
  signals_blocked() noexcept {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous_);
  }
  signals_blocked(const signals_blocked&) = delete;
  ~signals_blocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_{};
};

// Starts a kernel thread that takes no signals. The program's handlers never run on it, and a write to a closed pipe or
// past RLIMIT_FSIZE fails there instead of killing the process.
template <typename Function>
std::thread start_service_thread(const char* name, Function function) {
  const signals_blocked inherited_by_the_thread;
  return std::thread{[name, function = std::move(function)]() mutable {
    const race_detector::hidden own_work;
    pthread_setname_np(pthread_self(), name);
    function();
  }};
}

// From Linux 6.12 a thread with a shorter slice preempts at its wake-up. Otherwise it would wait until a worker's slice
// is over, which takes milliseconds. It needs no privilege.
void ask_for_short_slices() noexcept;

}  // namespace ldb::detail
