#pragma once

#include <sched.h>

#include <cerrno>
#include <ctime>

#include "base/x86_64/cpu.hpp"

namespace ldb::detail {

// Waits for another kernel thread to finish a few instructions. It spins, then yields, and at last sleeps, because
// yielding never lets in a thread of lower real-time priority.
class backoff {
 public:
  void wait() noexcept {
    if (++rounds_ <= spin_rounds) return cpu_relax();
    const int saved_errno = errno;
    if (rounds_ <= spin_rounds + yield_rounds) {
      sched_yield();
    } else {
      const timespec nap{0, 50'000};
      nanosleep(&nap, nullptr);
    }
    errno = saved_errno;
  }

 private:
  static constexpr unsigned spin_rounds = 200;
  static constexpr unsigned yield_rounds = 20;

  unsigned rounds_ = 0;
};

}  // namespace ldb::detail
