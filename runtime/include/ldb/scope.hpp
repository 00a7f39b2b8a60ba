#pragma once

#include <exception>
#include <ldb/detail/intrusive_list.hpp>
#include <ldb/detail/spin_lock.hpp>
#include <ldb/thread.hpp>
#include <utility>

namespace ldb {

// Threads that end before the scope does, so they may refer to the variables around it. The first exception among them
// cancels the rest. Any thread may spawn into a scope or cancel it; one at a time may join it.
class scope {
 public:
  scope() = default;
  scope(const scope&) = delete;
  scope& operator=(const scope&) = delete;

  // Joins, and rethrows an exception that join() has not. If an exception ends the scope, it cancels first.
  ~scope() noexcept(false);

  template <typename Function, typename... Arguments>
    requires detail::spawnable<Function, Arguments...>
  void spawn(const spawn_options& options, Function&& function, Arguments&&... arguments) {
    add(&options, std::forward<Function>(function), std::forward<Arguments>(arguments)...);
  }

  template <typename Function, typename... Arguments>
    requires detail::spawnable<Function, Arguments...>
  void spawn(Function&& function, Arguments&&... arguments) {
    add(nullptr, std::forward<Function>(function), std::forward<Arguments>(arguments)...);
  }

  // Waits for every thread, then rethrows the first exception. The scope is then as new.
  void join() {
    const detail::keep_caller_frame here;
    join(forever, detail::cancellation::ignored);
  }

  result<void> join(deadline until) {
    const detail::keep_caller_frame here;
    return join(until, detail::cancellation::honoured);
  }

  // Cancels the threads, and those that are spawned before the next join ends.
  void cancel() noexcept;

 private:
  struct member : detail::task_returning<void>, detail::list_link {
    void finish() noexcept override;

    scope* owner = nullptr;
    bool being_joined = false;
  };

  template <typename... Parts>
  void add(const spawn_options* options, Parts&&... parts) {
    const detail::keep_caller_frame here;
    detail::launch<member>([&](member& added) { start(added, options); }, std::forward<Parts>(parts)...);
  }

  void start(member& added, const spawn_options* options);
  result<void> join(deadline until, detail::cancellation mode);
  result<void> join_members(deadline until, detail::cancellation mode);
  void cancel_members() noexcept;

  detail::spin_lock lock_;  // guards the next three, and each member's being_joined
  detail::intrusive_list<member> members_;
  std::exception_ptr first_error_;
  bool cancelled_ = false;
  const int exceptions_at_start_ = std::uncaught_exceptions();
};

}  // namespace ldb
