#pragma once

#include <concepts>
#include <functional>
#include <ldb/mutex.hpp>
#include <utility>

namespace ldb {

class once_flag;

namespace detail {
template <typename Call>
result<void> call_once(once_flag& flag, Call&& call, deadline until, cancellation mode);
}

// Drop-in for std::once_flag. The function may wait, which under std::call_once or in the initialiser of a static
// variable would stop the workers of the threads that come after it.
class once_flag {
 public:
  constexpr once_flag() noexcept = default;
  constexpr explicit once_flag(detail::label name) noexcept : name_{name} {}

 private:
  template <typename Call>
  friend result<void> detail::call_once(once_flag&, Call&&, deadline, detail::cancellation);

  enum class stage : std::uint8_t { untried, running, done };

  // True if the caller is the one to run the function.
  result<bool> enter(deadline until, detail::cancellation mode) noexcept;
  void leave(stage reached) noexcept;

  detail::atomic<stage> stage_{stage::untried};  // changed under the queue's lock
  detail::wait_queue queue_;
  detail::label name_;
};

template <typename Call>
result<void> detail::call_once(once_flag& flag, Call&& call, deadline until, cancellation mode) {
  if (flag.stage_.load(acquire) == once_flag::stage::done) return {};
  const result<bool> mine = flag.enter(until, mode);
  if (!mine) return mine.error();
  if (!*mine) return {};
  try {
    std::forward<Call>(call)();
  } catch (...) {
    flag.leave(once_flag::stage::untried);
    throw;
  }
  flag.leave(once_flag::stage::done);
  return {};
}

template <typename Function, typename... Arguments>
  requires std::invocable<Function, Arguments...>
void call_once(once_flag& flag, Function&& function, Arguments&&... arguments) {
  const auto call = [&] { std::invoke(std::forward<Function>(function), std::forward<Arguments>(arguments)...); };
  detail::call_once(flag, call, forever, detail::cancellation::ignored);
}

// The deadline bounds the wait for another thread's call, not the function itself.
template <std::invocable Function>
result<void> call_once(once_flag& flag, Function&& function, deadline until) {
  return detail::call_once(flag, std::forward<Function>(function), until, detail::cancellation::honoured);
}

}  // namespace ldb
