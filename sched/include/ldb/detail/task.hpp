#pragma once

#include <cstddef>
#include <exception>
#include <new>

namespace ldb::detail {

// What a thread runs, and what it leaves for join(). A task shares one allocation with its thread's record, which
// stands just before it; so `task` must be the first base of whatever derives from it.
class task {
 public:
  task() = default;
  task(const task&) = delete;
  task& operator=(const task&) = delete;
  virtual ~task() = default;

  // Calls the user's function, and destroys it and its arguments.
  virtual void run() noexcept = 0;

  // Called once the thread's ldb::local values are gone.
  virtual void finish() noexcept {}

  // A detached thread destroys its own result, while it can still wait.
  virtual void drop_result() noexcept {}

  static void* operator new(std::size_t bytes);
  static void* operator new(std::size_t bytes, std::align_val_t alignment);
  static void operator delete(void* memory, std::size_t bytes) noexcept;
  static void operator delete(void* memory, std::align_val_t alignment) noexcept;

  std::exception_ptr error;
};

}  // namespace ldb::detail
