// How a T travels through a channel_core. Elements are moved and their husks destroyed under a spin lock, where nothing
// may throw or wait. So a T travels in a box on the heap if its move can throw, or may really be a copy, whose original
// would be destroyed in earnest.
#pragma once

#include <ldb/detail/channel_core.hpp>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

namespace ldb::detail {

template <typename T>
inline constexpr bool travels_boxed = !std::is_nothrow_move_constructible_v<T> ||
                                      (std::is_nothrow_copy_constructible_v<T> && !std::is_trivially_destructible_v<T>);

template <typename T>
inline constexpr bool travels_boxed<std::shared_ptr<T>> = false;

template <typename T>
using carried = std::conditional_t<travels_boxed<T>, std::unique_ptr<T>, T>;

template <typename Element>
inline constexpr element_type element_type_of{
    sizeof(Element), alignof(Element),
    [](void* to, void* from) noexcept { ::new (to) Element(std::move(*static_cast<Element*>(from))); },
    [](void* element) noexcept { std::destroy_at(static_cast<Element*>(element)); }};

// Offers a value to a channel. If the channel does not take it, the value is as it was.
template <typename T>
class outgoing {
 public:
  explicit outgoing(T& value) noexcept : value_{value} {}
  void* item() noexcept { return std::addressof(value_); }

 private:
  T& value_;
};

template <typename T>
  requires travels_boxed<T>
class outgoing<T> {
 public:
  explicit outgoing(T& value) : value_{value}, box_{std::make_unique<T>(static_cast<source>(value))} {}
  outgoing(const outgoing&) = delete;
  ~outgoing() {
    if constexpr (!std::is_copy_constructible_v<T>)
      if (box_) value_ = std::move(*box_);
  }

  void* item() noexcept { return &box_; }

 private:
  using source = std::conditional_t<std::is_copy_constructible_v<T>, const T&, T&&>;

  T& value_;
  std::unique_ptr<T> box_;
};

// Room for an element that a channel may construct.
template <typename T>
class incoming {
 public:
  void* item() noexcept { return room_; }

  // Call it once, with the operation's result.
  result<T> take(const result<void>& received) {
    if (!received) return received.error();
    const auto destroy = [](carried<T>* element) { std::destroy_at(element); };
    const std::unique_ptr<carried<T>, decltype(destroy)> element{std::launder(static_cast<carried<T>*>(item()))};
    if constexpr (travels_boxed<T>) {
      return result<T>{std::in_place, std::move(**element)};
    } else {
      return result<T>{std::in_place, std::move(*element)};
    }
  }

 private:
  alignas(carried<T>) std::byte room_[sizeof(carried<T>)];
};

}  // namespace ldb::detail
