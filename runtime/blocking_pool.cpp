#include "runtime/blocking_pool.hpp"

#include <pthread.h>

#include <chrono>
#include <ldb/blocking.hpp>
#include <system_error>

#include "runtime/runtime.hpp"
#include "sched/kernel_thread_probe.hpp"

namespace ldb::detail {

constexpr std::chrono::seconds idle_lifetime{10};

void run_blocking(void (*call)(void*), void* argument) {
  const worker* const here = worker::current();
  if (here == nullptr) return call(argument);
  runtime::of(*here).blocking().run(call, argument);
}

void blocking_pool::run(void (*call)(void*), void* argument) {
  job mine{call, argument};
  mine.resources = &worker::current()->owner().resources();
  submit(mine);
  mine.wait->park({trace::reason::blocking_call}, never, false);
  worker::current()->observing().count_memory(mine.allocated_bytes);
  errno = mine.error_number;
  if (mine.thrown) std::rethrow_exception(mine.thrown);
}

void blocking_pool::submit(job& added) {
  {
    const std::lock_guard lock{mutex_};
    if (unfinished_ >= members_.size() && members_.size() < max_threads_) add_thread();
    jobs_.push_back(added);
    ++unfinished_;
  }
  work_came_.notify_one();
}

bool blocking_pool::retract(job& mine, const blocking_point& point) noexcept {
  {
    const std::lock_guard lock{mutex_};
    if (mine.has_ended) return false;
    if (mine.is_linked()) {
      jobs_.remove(mine);
      --unfinished_;
      return true;
    }
    mine.wait.emplace();
  }
  mine.wait->park(point, never, false);
  return false;
}

void blocking_pool::add_thread() {
  const auto added = members_.emplace(members_.end());
  try {
    added->handle = std::thread{[this, added] { serve(added); }};
  } catch (const std::system_error& error) {
    members_.erase(added);
    if (members_.empty())
      throw std::system_error{error.code(), "ldb: no kernel thread for ldb::blocking; raise RLIMIT_NPROC or RLIMIT_AS"};
  }
}

void blocking_pool::serve(std::list<member>::iterator self) noexcept {
  pthread_setname_np(pthread_self(), "ldb-blocking");
  kernel_thread_probe timing;
  std::unique_lock lock{mutex_};
  while (work_came_.wait_for(lock, idle_lifetime, [&] { return stopping_ || !jobs_.empty(); })) {
    if (stopping_) return;
    job& next = *jobs_.pop_front();
    self->in_call = true;
    lock.unlock();
    timing.begin();
    const own_heap* const heap = next.resources != nullptr ? next.resources->heap_of_caller() : nullptr;
    const std::int64_t heap_before = heap != nullptr ? heap->net() : 0;
    errno = next.error_number;
    try {
      next.call(next.argument);
    } catch (...) {
      next.thrown = std::current_exception();
    }
    next.error_number = errno;
    if (heap != nullptr) next.allocated_bytes = heap->net() - heap_before;
    timing.end();

    // It counts as free before the caller can come back with another job, which would otherwise start a thread.
    lock.lock();
    self->in_call = false;
    --unfinished_;
    next.has_ended = true;
    const bool wakes = next.wait->settle(outcome::woken);  // if not, the job may be gone right after the unlock
    lock.unlock();
    if (wakes) wake(next.wait->thread());
    lock.lock();
  }

  std::thread earlier = std::exchange(retired_, std::move(self->handle));
  members_.erase(self);
  lock.unlock();
  if (earlier.joinable()) earlier.join();
}

std::size_t blocking_pool::size() const {
  const std::lock_guard lock{mutex_};
  return members_.size();
}

void blocking_pool::stop() noexcept {
  std::unique_lock lock{mutex_};
  if (std::exchange(stopping_, true)) return;
  for (member& each : members_)
    if (each.in_call) each.handle.detach();
  lock.unlock();
  work_came_.notify_all();
  for (member& each : members_)
    if (each.handle.joinable()) each.handle.join();
  if (retired_.joinable()) retired_.join();
}

}  // namespace ldb::detail
