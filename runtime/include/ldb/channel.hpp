#pragma once

#include <cstddef>
#include <ldb/detail/channel_item.hpp>
#include <utility>

namespace ldb {

// A queue between any number of senders and receivers, in order. With capacity zero a send waits for a receiver.
// A failed send delivers nothing and leaves its argument as it was. A closed channel refuses sends, gives its buffered
// items, and then errc::closed. T's move constructor must not wait, nor the destructor of a T that was moved from.
template <typename T>
class channel {
 public:
  using value_type = T;

  channel() : channel{0} {}
  explicit channel(std::size_t capacity, detail::label name = {})
      : core_{detail::element_type_of<detail::carried<T>>, capacity, name} {}

  result<void> send(T&& value, deadline until = forever) {
    detail::outgoing<T> offer{value};
    detail::channel_operation operation{core_, true, offer.item()};
    return core_.perform(operation, until);
  }

  result<void> send(const T& value, deadline until = forever) { return send(T(value), until); }

  result<T> receive(deadline until = forever) {
    detail::incoming<T> room;
    detail::channel_operation operation{core_, false, room.item()};
    return room.take(core_.perform(operation, until));
  }

  // These never wait or yield, and ignore cancellation. They fail with errc::timed_out where the others would wait.
  result<void> try_send(T&& value) {
    detail::outgoing<T> offer{value};
    detail::channel_operation operation{core_, true, offer.item()};
    return core_.perform_if_ready(operation);
  }

  result<void> try_send(const T& value) { return try_send(T(value)); }

  result<T> try_receive() {
    detail::incoming<T> room;
    detail::channel_operation operation{core_, false, room.item()};
    return room.take(core_.perform_if_ready(operation));
  }

  void close() noexcept { core_.close(); }
  bool closed() const noexcept { return core_.is_closed(); }
  std::size_t size() const noexcept { return core_.size(); }
  std::size_t capacity() const noexcept { return core_.capacity(); }

 private:
  template <typename, typename>
  friend class on_receive;
  template <typename, typename>
  friend class on_send;

  detail::channel_core core_;
};

}  // namespace ldb
