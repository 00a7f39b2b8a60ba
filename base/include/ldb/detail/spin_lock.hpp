#pragma once

#include <ldb/detail/atomic.hpp>

namespace ldb::detail {

// Guards a few instructions. Never held across a park.
class spin_lock {
 public:
  void lock() noexcept {
    while (held_.exchange(true, acquire)) [[unlikely]]
      wait_until_free();
  }

  [[nodiscard]] bool try_lock() noexcept { return !held_.load(relaxed) && !held_.exchange(true, acquire); }
  void unlock() noexcept { held_.store(false, release); }
  bool is_locked() const noexcept { return held_.load(acquire); }

  // Gives up the CPU after a short while, because the kernel may have descheduled the holder.
  void wait_until_free() const noexcept;

 private:
  atomic<bool> held_{false};
};

}  // namespace ldb::detail
