// Turns a function and its arguments into a task.
#pragma once

#include <functional>
#include <ldb/detail/task.hpp>
#include <memory>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

namespace ldb::detail {

template <typename Function, typename... Arguments>
using closure_result = std::remove_cvref_t<std::invoke_result_t<std::decay_t<Function>, std::decay_t<Arguments>...>>;

// Keeps what a call returns.
template <typename Result>
class returned {
 public:
  template <typename Call>
  void fill(Call&& call) {
    value_.emplace(std::forward<Call>(call)());
  }
  Result take() { return std::move(*value_); }
  void drop() noexcept { value_.reset(); }

 private:
  std::optional<Result> value_;
};

template <>
class returned<void> {
 public:
  template <typename Call>
  void fill(Call&& call) {
    static_cast<void>(std::forward<Call>(call)());
  }
  void take() noexcept {}
  void drop() noexcept {}
};

template <typename Result>
struct task_returning : task {
  void drop_result() noexcept override { value.drop(); }

  [[no_unique_address]] returned<Result> value;
};

// Base is a task_returning, or derives from one.
template <typename Base, typename Function, typename... Arguments>
class closure final : public Base {
 public:
  template <typename... Parts>
  explicit closure(std::in_place_t, Parts&&... parts) : call_{std::in_place, std::forward<Parts>(parts)...} {}

  // The thread destroys the call itself, in run(). That needs no flag, which keeps a small closure small.
  ~closure() override {}

  void run() noexcept override {
    try {
      this->value.fill([this]() -> decltype(auto) { return call_(std::index_sequence_for<Arguments...>{}); });
    } catch (...) {
      this->error = std::current_exception();
    }
    std::destroy_at(&call_);
  }

  // For a task that could not be started.
  void discard() noexcept {
    std::destroy_at(&call_);
    delete this;
  }

 private:
  struct bound_call {
    template <typename Callable, typename... Parts>
    bound_call(std::in_place_t, Callable&& callable, Parts&&... parts)
        : function(std::forward<Callable>(callable)), arguments(std::forward<Parts>(parts)...) {}

    template <std::size_t... Index>
    decltype(auto) operator()(std::index_sequence<Index...>) {
      return std::invoke(std::move(function), std::get<Index>(std::move(arguments))...);
    }

    Function function;
    [[no_unique_address]] std::tuple<Arguments...> arguments;
  };

  union {
    bound_call call_;
  };
};

// Makes a task of the call, and hands it to `start`, which either takes it or throws.
template <typename Base, typename Start, typename Function, typename... Arguments>
Base* launch(Start start, Function&& function, Arguments&&... arguments) {
  auto* const made = new closure<Base, std::decay_t<Function>, std::decay_t<Arguments>...>{
      std::in_place, std::forward<Function>(function), std::forward<Arguments>(arguments)...};
  try {
    start(*made);
  } catch (...) {
    made->discard();
    throw;
  }
  return made;
}

}  // namespace ldb::detail
