// Starting and stopping a runtime.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <ldb/thread.hpp>
#include <memory>
#include <optional>
#include <utility>

namespace ldb {

enum class io_backend { automatic, uring, epoll };

enum class scheduling { automatic, graph, fifo };

// A variable of the environment replaces a default here, never a value that the program set.
struct config {
  int workers = 0;                               // LDB_WORKERS; zero means one for each CPU that the process may use
  io_backend io = io_backend::automatic;         // LDB_IO; where io_uring is refused, epoll serves either way
  std::size_t stack_bytes = 0;                   // LDB_STACK; zero means 256 KiB. On linked stacks, for libraries
  std::chrono::milliseconds grace{2000};         // how long run() waits for the threads that it cancelled
  int blocking_threads = 256;                    // at most this many calls of ldb::blocking run at once
  std::optional<std::uint64_t> shuffle_seed{};   // LDB_SHUFFLE; for tests: reorders and migrates threads at random
  std::size_t max_stack_bytes = 0;               // LDB_MAX_STACK; zero means 1 GiB. How far a linked stack may grow
  scheduling scheduler = scheduling::automatic;  // LDB_SCHED; automatic means graph
  std::optional<std::size_t> memory_limit{};     // LDB_MEMORY_LIMIT; by default most of the cgroup's. Zero is none
};

namespace detail {

class runtime;

// A runtime, from its start to its stop.
class running_runtime {
 public:
  explicit running_runtime(const config& settings);
  running_runtime(const running_runtime&) = delete;
  ~running_runtime();

  void start_main(task& body);

 private:
  runtime* runtime_;
};

}  // namespace detail

// Runs `function` as a thread, and gives its result or rethrows its exception. Before it returns it cancels the other
// threads, waits for them for the grace period, and names any that remain; those never run again.
// It can be called again, but not from an ldb thread. Throws std::invalid_argument for a config out of range.
template <detail::spawnable Function>
auto run(const config& settings, Function&& function) {
  detail::running_runtime running{settings};
  const auto start = [&](detail::task& body) { running.start_main(body); };
  return detail::launch_thread(start, std::ref(function)).join();
}

template <detail::spawnable Function>
auto run(Function&& function) {
  return ldb::run(config{}, std::forward<Function>(function));
}

}  // namespace ldb
