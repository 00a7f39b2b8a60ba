// Errors as values.
#pragma once

#include <concepts>
#include <functional>
#include <ldb/detail/support.hpp>
#include <optional>
#include <system_error>
#include <type_traits>
#include <utility>

namespace ldb {

// How a wait fails. The first two also compare equal to std::errc::timed_out and std::errc::operation_canceled.
enum class errc { timed_out = 1, cancelled = 2, closed = 3 };

const std::error_category& error_category() noexcept;
inline std::error_code make_error_code(errc code) noexcept { return {static_cast<int>(code), error_category()}; }

}  // namespace ldb

template <>
struct std::is_error_code_enum<ldb::errc> : std::true_type {};

namespace ldb {

template <typename T>
class result;

namespace detail {

template <typename T>
inline constexpr bool is_result = false;
template <typename T>
inline constexpr bool is_result<result<T>> = true;

template <typename T>
concept error_like = std::same_as<T, std::error_code> || std::is_error_code_enum_v<T>;

// The error half of a result. Unlike a std::error_code, it takes no call to make an empty one.
class result_base {
 public:
  bool has_value() const noexcept { return category_ == nullptr; }
  explicit operator bool() const noexcept { return has_value(); }

  // An empty code if there is a value.
  std::error_code error() const noexcept {
    return has_value() ? std::error_code{} : std::error_code{code_, *category_};
  }

 protected:
  result_base() = default;
  explicit result_base(std::error_code error) noexcept : code_{error.value()}, category_{&error.category()} {}

  void require_value() const {
    if (!has_value()) throw std::system_error{error()};
  }

 private:
  int code_ = 0;
  const std::error_category* category_ = nullptr;
};

template <typename Function, typename... Arguments>
auto invoke_into_result(Function&& function, Arguments&&... arguments) {
  using returned = std::remove_cvref_t<std::invoke_result_t<Function, Arguments...>>;
  if constexpr (std::is_void_v<returned>) {
    std::invoke(std::forward<Function>(function), std::forward<Arguments>(arguments)...);
    return result<returned>{};
  } else {
    return result<returned>{std::in_place,
                            std::invoke(std::forward<Function>(function), std::forward<Arguments>(arguments)...)};
  }
}

}  // namespace detail

// A value or a std::error_code, used like std::expected. value() throws std::system_error if there is none.
// An error code always converts to a failure; use std::in_place to make a value of one.
template <typename T>
class result : public detail::result_base {
 public:
  using value_type = T;
  using error_type = std::error_code;

  result()
    requires std::default_initializable<T>
      : value_{std::in_place} {}

  template <typename From = T>
    requires(std::convertible_to<From, T> && !std::same_as<std::remove_cvref_t<From>, result> &&
             !detail::error_like<std::remove_cvref_t<From>>)
  result(From&& value) : value_{std::in_place, std::forward<From>(value)} {}

  template <typename... Arguments>
  explicit result(std::in_place_t, Arguments&&... arguments)
      : value_{std::in_place, std::forward<Arguments>(arguments)...} {}

  template <detail::error_like Error>
  result(Error error) noexcept : result_base{error} {}

  T& operator*() & noexcept { return *value_; }
  const T& operator*() const& noexcept { return *value_; }
  T&& operator*() && noexcept { return std::move(*value_); }
  T* operator->() noexcept { return std::addressof(*value_); }
  const T* operator->() const noexcept { return std::addressof(*value_); }

  T& value() & { return require_value(), *value_; }
  const T& value() const& { return require_value(), *value_; }
  T value() && { return require_value(), std::move(*value_); }

  template <typename Other = T>
  T value_or(Other&& other) const& {
    return value_.value_or(std::forward<Other>(other));
  }
  template <typename Other = T>
  T value_or(Other&& other) && {
    return std::move(value_).value_or(std::forward<Other>(other));
  }

  template <typename Function>
  auto and_then(Function&& function) const& -> std::invoke_result_t<Function, const T&> {
    if (!has_value()) return error();
    return std::invoke(std::forward<Function>(function), *value_);
  }
  template <typename Function>
  auto and_then(Function&& function) && -> std::invoke_result_t<Function, T> {
    if (!has_value()) return error();
    return std::invoke(std::forward<Function>(function), std::move(*value_));
  }

  template <typename Function>
  auto transform(Function&& function) const& -> result<std::remove_cvref_t<std::invoke_result_t<Function, const T&>>> {
    if (!has_value()) return error();
    return detail::invoke_into_result(std::forward<Function>(function), *value_);
  }
  template <typename Function>
  auto transform(Function&& function) && -> result<std::remove_cvref_t<std::invoke_result_t<Function, T>>> {
    if (!has_value()) return error();
    return detail::invoke_into_result(std::forward<Function>(function), std::move(*value_));
  }

  template <typename Function>
  result or_else(Function&& function) const& {
    return has_value() ? *this : result{std::invoke(std::forward<Function>(function), error())};
  }
  template <typename Function>
  result or_else(Function&& function) && {
    return has_value() ? std::move(*this) : result{std::invoke(std::forward<Function>(function), error())};
  }

  template <typename Other>
  bool operator==(const Other& other) const {
    if constexpr (detail::is_result<Other>) {
      return has_value() && other.has_value() ? *value_ == *other : error() == other.error();
    } else if constexpr (detail::error_like<Other>) {
      return !has_value() && error() == other;
    } else {
      return value_ == other;
    }
  }

 private:
  std::optional<T> value_;
};

template <>
class result<void> : public detail::result_base {
 public:
  using value_type = void;
  using error_type = std::error_code;

  result() = default;

  template <detail::error_like Error>
  result(Error error) noexcept : result_base{error} {}

  void operator*() const noexcept {}
  void value() const { require_value(); }

  template <typename Function>
  auto and_then(Function&& function) const -> std::invoke_result_t<Function> {
    if (!has_value()) return error();
    return std::invoke(std::forward<Function>(function));
  }

  template <typename Function>
  auto transform(Function&& function) const -> result<std::remove_cvref_t<std::invoke_result_t<Function>>> {
    if (!has_value()) return error();
    return detail::invoke_into_result(std::forward<Function>(function));
  }

  template <typename Function>
  result or_else(Function&& function) const {
    return has_value() ? *this : result{std::invoke(std::forward<Function>(function), error())};
  }

  friend bool operator==(const result& left, const result& right) noexcept { return left.error() == right.error(); }
};

}  // namespace ldb
