#pragma once

#include <concepts>
#include <ldb/detail/closure.hpp>
#include <ldb/detail/support.hpp>
#include <type_traits>
#include <utility>

namespace ldb {
namespace detail {
void run_blocking(void (*call)(void*), void* argument);
}

// Runs a call that blocks its kernel thread, or computes for long, on a pool of kernel threads, so that it holds up no
// worker. Gives its result or rethrows its exception, and brings its errno back. The wait ignores cancellation, so the
// call may refer to the caller's variables. On a plain kernel thread it is an ordinary call.
template <std::invocable Function>
auto blocking(Function&& function) {
  detail::returned<std::remove_cvref_t<std::invoke_result_t<Function>>> value;
  auto call = [&] { value.fill(std::forward<Function>(function)); };
  detail::run_blocking([](void* erased) { (*static_cast<decltype(call)*>(erased))(); }, &call);
  return value.take();
}

}  // namespace ldb
