// Starting threads, and waiting for them.
#pragma once

#include <concepts>
#include <ldb/deadline.hpp>
#include <ldb/detail/closure.hpp>
#include <ldb/result.hpp>
#include <ldb/this_thread.hpp>
#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace ldb {

struct spawn_options {
  std::string name{};           // for reports and messages
  bool pinned = false;          // never leaves its first worker, so thread_local variables stay the same
  std::optional<int> worker{};  // its first worker, from zero, modulo their number; by default the spawner's
};

namespace detail {

void start_task(task& body, const spawn_options* options);
result<void> join_task(task* body, deadline until, cancellation mode);
void detach_task(task& body) noexcept;
void cancel_task(task& body) noexcept;
thread_id id_of_task(const task& body) noexcept;

template <typename Function, typename... Arguments>
concept spawnable = std::invocable<std::decay_t<Function>, std::decay_t<Arguments>...>;

}  // namespace detail

// The handle of a thread that returns Result. Dropping it detaches the thread. An exception that leaves a detached
// thread names it and terminates the program, whether it was thrown before the detach or after.
template <typename Result = void>
class thread {
 public:
  thread() = default;
  explicit thread(detail::task_returning<Result>* started) noexcept : task_{started} {}
  thread(thread&& other) noexcept : task_{std::exchange(other.task_, nullptr)} {}
  thread& operator=(thread&& other) noexcept {
    thread dropped{std::move(other)};
    std::swap(task_, dropped.task_);
    return *this;
  }
  ~thread() { detach(); }

  bool joinable() const noexcept { return task_ != nullptr; }

  // Zero if the handle is empty.
  thread_id id() const noexcept { return joinable() ? detail::id_of_task(*task_) : 0; }

  // Gives the thread's result or rethrows its exception, and empties the handle. A thread that has not started yet
  // runs at once, in the caller's place. Throws std::system_error on an empty handle, or from the thread itself.
  Result join() {
    detail::join_task(task_, forever, detail::cancellation::ignored);
    return take();
  }

  // After a failure the handle is still joinable.
  result<Result> join(deadline until) {
    if (const auto joined = detail::join_task(task_, until, detail::cancellation::honoured); !joined)
      return joined.error();
    return detail::invoke_into_result([this] { return take(); });
  }

  // Makes the thread's present and future waits that return `result` fail with errc::cancelled.
  void cancel() noexcept {
    if (joinable()) detail::cancel_task(*task_);
  }

  void detach() noexcept {
    if (joinable()) detail::detach_task(*std::exchange(task_, nullptr));
  }

 private:
  Result take() {
    const std::unique_ptr<detail::task_returning<Result>> finished{std::exchange(task_, nullptr)};
    if (finished->error) std::rethrow_exception(finished->error);
    return finished->value.take();
  }

  detail::task_returning<Result>* task_ = nullptr;
};

namespace detail {

template <typename Start, typename Function, typename... Arguments>
auto launch_thread(Start start, Function&& function, Arguments&&... arguments) {
  using result_type = closure_result<Function, Arguments...>;
  return thread<result_type>{launch<task_returning<result_type>>(start, std::forward<Function>(function),
                                                                 std::forward<Arguments>(arguments)...)};
}

}  // namespace detail

// Runs function(arguments...) as a new thread. They are copied or moved into it, as by std::thread. Outside ldb::run
// this starts a default runtime, which lasts until the process ends. Throws std::system_error when out of resources.
template <typename Function, typename... Arguments>
  requires detail::spawnable<Function, Arguments...>
auto spawn(const spawn_options& options, Function&& function, Arguments&&... arguments) {
  return detail::launch_thread([&](detail::task& body) { detail::start_task(body, &options); },
                               std::forward<Function>(function), std::forward<Arguments>(arguments)...);
}

template <typename Function, typename... Arguments>
  requires detail::spawnable<Function, Arguments...>
auto spawn(Function&& function, Arguments&&... arguments) {
  return detail::launch_thread([](detail::task& body) { detail::start_task(body, nullptr); },
                               std::forward<Function>(function), std::forward<Arguments>(arguments)...);
}

}  // namespace ldb
