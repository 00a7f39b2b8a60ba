// Waiting on several channels.
//
//   ldb::select(ldb::on_receive(jobs, [](ldb::result<job> next) { ... }),
//               ldb::on_send(replies, std::move(reply), [](ldb::result<void> sent) { ... }),
//               100ms);
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <ldb/channel.hpp>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

namespace ldb {
namespace detail {

struct ignore_result {
  void operator()(const auto&) const noexcept {}
};

}  // namespace detail

// A case of select. The handler gets what receive() would return.
template <typename T, typename Handler>
class on_receive {
 public:
  on_receive(channel<T>& from, Handler handler) : channel_{from}, handler_{std::move(handler)} {}

  detail::channel_operation operation() noexcept { return {channel_.core_, false, room_.item()}; }
  void complete(const result<void>& received) { handler_(room_.take(received)); }

 private:
  channel<T>& channel_;
  Handler handler_;
  detail::incoming<T> room_;
};

// A case of select. The handler gets what send() would return. The value is moved from only if this case is chosen.
template <typename T, typename Handler = detail::ignore_result>
class on_send {
 public:
  on_send(channel<T>& to, std::type_identity_t<T>&& value, Handler handler = {})
      : channel_{to}, handler_{std::move(handler)}, offer_{value} {}

  on_send(channel<T>& to, const std::type_identity_t<T>& value, Handler handler = {})
      : channel_{to}, handler_{std::move(handler)}, copy_{value}, offer_{*copy_} {}

  on_send(const on_send&) = delete;

  detail::channel_operation operation() noexcept { return {channel_.core_, true, offer_.item()}; }
  void complete(const result<void>& sent) { handler_(sent); }

 private:
  channel<T>& channel_;
  Handler handler_;
  std::optional<T> copy_;
  detail::outgoing<T> offer_;
};

namespace detail {

template <typename Cases, std::size_t... Index>
result<std::size_t> select(Cases cases, std::index_sequence<Index...>, deadline until) {
  static_assert(sizeof...(Index) > 0, "select needs at least one case");
  std::array<channel_operation, sizeof...(Index)> operations{std::get<Index>(cases).operation()...};
  std::array<channel_core*, sizeof...(Index)> scratch{};
  const result<std::size_t> chosen = channel_core::select(operations, scratch, until);
  if (!chosen) return chosen;
  const bool closed = operations[*chosen].state == channel_operation::status::closed;
  const result<void> outcome = closed ? result<void>{errc::closed} : result<void>{};
  ((Index == *chosen ? std::get<Index>(cases).complete(outcome) : void()), ...);
  return chosen;
}

}  // namespace detail

// Waits until one case can go ahead, performs only that one, calls its handler and gives its index. Among several that
// are ready it picks at random. A closed channel is always ready. The last argument may be a deadline.
template <typename... Arguments>
result<std::size_t> select(Arguments&&... arguments) {
  constexpr std::size_t last = sizeof...(Arguments) - 1;
  const std::tuple<Arguments&...> all{arguments...};
  if constexpr (std::convertible_to<std::tuple_element_t<last, decltype(all)>, deadline>) {
    return detail::select(all, std::make_index_sequence<last>{}, std::get<last>(all));
  } else {
    return detail::select(all, std::make_index_sequence<last + 1>{}, forever);
  }
}

}  // namespace ldb
