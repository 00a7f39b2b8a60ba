#pragma once

#include <cerrno>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <ldb/detail/intrusive_list.hpp>
#include <list>
#include <mutex>
#include <optional>
#include <thread>

#include "sched/park.hpp"

namespace ldb::detail {

// The kernel threads behind ldb::blocking. They start on demand, and end after ten idle seconds.
class blocking_pool {
 public:
  // It lives on its thread's stack. The pool's mutex guards `wait` and `has_ended` once it is submitted.
  struct job : list_link {
    job(void (*function)(void*), void* its_argument) noexcept : call{function}, argument{its_argument} {}

    void (*const call)(void*);
    void* const argument;
    int error_number = errno;
    const gauge* resources = nullptr;  // if what the call allocates is to count for its thread
    std::int64_t allocated_bytes = 0;
    bool has_ended = false;
    std::exception_ptr thrown;
    std::optional<pending_wait> wait{std::in_place};
  };

  explicit blocking_pool(std::size_t max_threads) noexcept : max_threads_{max_threads} {}
  blocking_pool(const blocking_pool&) = delete;
  blocking_pool& operator=(const blocking_pool&) = delete;
  ~blocking_pool() { stop(); }

  // From an ldb thread.
  void run(void (*call)(void*), void* argument);

  // run() in two steps, for a wait that may end early. Park on the job's wait in between. If that does not end as
  // woken, call retract(). It gives true if the job had not begun, and otherwise waits for its end.
  void submit(job& added);
  [[nodiscard]] bool retract(job& mine, const blocking_point& point) noexcept;

  std::size_t size() const;

  // Ends the idle threads. One that is inside a call ends after it, and the pool must outlive that.
  void stop() noexcept;

 private:
  struct member {
    std::thread handle;
    bool in_call = false;
  };

  void add_thread();
  void serve(std::list<member>::iterator self) noexcept;

  const std::size_t max_threads_;

  mutable std::mutex mutex_;  // guards the rest
  std::condition_variable work_came_;
  intrusive_list<job> jobs_;
  std::size_t unfinished_ = 0;  // queued or running
  std::list<member> members_;
  std::thread retired_;  // the last one that ended by itself; the next one joins it
  bool stopping_ = false;
};

}  // namespace ldb::detail
