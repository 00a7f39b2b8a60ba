#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <ldb/deadline.hpp>
#include <ldb/detail/wait_queue.hpp>
#include <ldb/result.hpp>
#include <limits>
#include <utility>

namespace ldb {
namespace detail {

struct no_completion {
  void operator()() const noexcept {}
};

class barrier_phases {
 public:
  struct arrival {
    std::uint64_t phase;
    bool is_last;
  };

  constexpr barrier_phases(std::ptrdiff_t expected, label name) noexcept
      : expected_{expected}, remaining_{expected}, name_{name} {}

  arrival arrive(std::ptrdiff_t count, bool drop) noexcept;
  void start_next_phase() noexcept;
  result<void> wait(std::uint64_t phase, deadline until, cancellation mode) noexcept;

 private:
  wait_queue queue_;  // its lock guards the counts and the phase
  std::ptrdiff_t expected_;
  std::ptrdiff_t remaining_;
  std::uint64_t phase_ = 0;
  label name_;
};

}  // namespace detail

// Drop-in for std::barrier. The last thread to arrive runs the completion, which may itself wait.
template <std::invocable Completion = detail::no_completion>
class barrier {
 public:
  enum class arrival_token : std::uint64_t {};

  constexpr explicit barrier(std::ptrdiff_t expected, detail::label name = {}) : phases_{expected, name} {}
  constexpr barrier(std::ptrdiff_t expected, Completion completion, detail::label name = {})
      : phases_{expected, name}, completion_{std::move(completion)} {}

  static constexpr std::ptrdiff_t max() noexcept { return std::numeric_limits<std::ptrdiff_t>::max(); }

  [[nodiscard]] arrival_token arrive(std::ptrdiff_t count = 1) noexcept { return arrive(count, false); }
  void arrive_and_drop() noexcept { arrive(1, true); }

  void wait(arrival_token token) const noexcept { wait(token, forever, detail::cancellation::ignored); }
  result<void> wait(arrival_token token, deadline until) const noexcept {
    return wait(token, until, detail::cancellation::honoured);
  }

  // The arrival counts even if the wait fails. To wait again, use arrive() and keep the token.
  void arrive_and_wait() noexcept { wait(arrive()); }
  result<void> arrive_and_wait(deadline until) noexcept { return wait(arrive(), until); }

 private:
  arrival_token arrive(std::ptrdiff_t count, bool drop) noexcept {
    const auto [phase, is_last] = phases_.arrive(count, drop);
    if (is_last) {
      completion_();
      phases_.start_next_phase();
    }
    return arrival_token{phase};
  }

  result<void> wait(arrival_token token, deadline until, detail::cancellation mode) const noexcept {
    const detail::keep_caller_frame here;
    return phases_.wait(static_cast<std::uint64_t>(token), until, mode);
  }

  mutable detail::barrier_phases phases_;
  [[no_unique_address]] Completion completion_{};
};

}  // namespace ldb
