// How anyone else gives a worker a thread: a kernel thread, another runtime, or a worker that woke a pinned thread.
//
// This is the one place where a wake-up could be lost, so both sides decide under one lock: either the owner sees the
// thread and stays awake, or the sender sees that the owner rests, and wakes it.
#pragma once

#include <cstdint>
#include <ldb/detail/spin_lock.hpp>
#include <mutex>
#include <utility>

#include "sched/thread.hpp"

namespace ldb::detail {

class inbox {
 public:
  // Threads in the order of their arrival, linked by next_in_inbox.
  class batch {
   public:
    void push(thread_record& thread) noexcept {
      thread.next_in_inbox = nullptr;
      (first_ == nullptr ? first_ : last_->next_in_inbox) = &thread;
      last_ = &thread;
    }

    thread_record* pop() noexcept { return first_ == nullptr ? nullptr : std::exchange(first_, first_->next_in_inbox); }

   private:
    thread_record* first_ = nullptr;
    thread_record* last_ = nullptr;
  };

  // True if the caller must wake the owner.
  [[nodiscard]] bool push(thread_record& thread) noexcept {
    const std::lock_guard lock{lock_};
    (thread.pinned ? pinned_ : stealable_).push(thread);
    if (!thread.pinned) has_stealable_.store(true, relaxed);
    return call_owner();
  }

  // Gets the owner's attention without a thread. True if the caller must wake it.
  [[nodiscard]] bool interrupt() noexcept {
    const std::lock_guard lock{lock_};
    return call_owner();
  }

  bool has_stealable() const noexcept { return has_stealable_.load(relaxed); }
  bool owner_rests() const noexcept { return resting_.load(relaxed); }

  batch steal() noexcept {
    const std::lock_guard lock{lock_};
    has_stealable_.store(false, relaxed);
    return std::exchange(stealable_, {});
  }

  // The owner's calls.

  bool wants_attention() const noexcept { return attention_.load(relaxed); }

  std::pair<batch, batch> take_all() noexcept {
    const std::lock_guard lock{lock_};
    attention_.store(false, relaxed);
    has_stealable_.store(false, relaxed);
    return {std::exchange(pinned_, {}), std::exchange(stealable_, {})};
  }

  // False if it must look at the inbox instead.
  [[nodiscard]] bool begin_rest() noexcept {
    const std::lock_guard lock{lock_};
    if (wants_attention()) return false;
    resting_.store(true, relaxed);
    return true;
  }

  void end_rest() noexcept {
    const std::lock_guard lock{lock_};
    resting_.store(false, relaxed);
  }

 private:
  // Only the first caller during a rest need make the system call.
  bool call_owner() noexcept {
    const bool already_called = wants_attention();
    attention_.store(true, relaxed);
    return owner_rests() && !already_called;
  }

  spin_lock lock_;  // guards every write; the flags may be read without it, as hints
  atomic<bool> attention_{false};
  atomic<bool> has_stealable_{false};
  atomic<bool> resting_{false};
  batch pinned_;
  batch stealable_;
};

}  // namespace ldb::detail
