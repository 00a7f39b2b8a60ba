// The storage of a primitive's waiters. The operations on it are in the library.
#pragma once

#include <cstdint>
#include <ldb/detail/intrusive_list.hpp>
#include <ldb/detail/spin_lock.hpp>

namespace ldb::detail {

class pending_wait;

// A thread's place in a queue. It lives on that thread's stack, and the queue's lock guards it.
struct waiter : list_link {
  pending_wait* wait = nullptr;
  waiter* next_woken = nullptr;  // the waker's, from its claim until it resumes the thread
};

struct wait_queue {
  constexpr wait_queue() noexcept = default;

  // A waker may let a waiter go while it still holds the lock, and that waiter may destroy the primitive at once.
  ~wait_queue() {
    if (lock.is_locked()) lock.wait_until_free();
  }

  intrusive_list<waiter> waiters;
  mutable spin_lock lock;
};

}  // namespace ldb::detail
