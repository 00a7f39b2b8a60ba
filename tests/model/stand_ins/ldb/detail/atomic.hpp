// Stands in for the atomics wrapper. Each operation goes to the checker, with the place in the source that asked for
// it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <source_location>
#include <type_traits>

#include "tests/model/checker/model.hpp"

namespace ldb::detail {

template <typename T>
class atomic {
  using order = model::order;
  using place = std::source_location;

 public:
  using difference_type = T;

  constexpr atomic() noexcept = default;
  constexpr atomic(T initial) noexcept : initial_{initial} {}
  atomic(const atomic&) = delete;
  atomic& operator=(const atomic&) = delete;
  constexpr ~atomic() {
    if (!std::is_constant_evaluated()) model::destroy_atomic(this);
  }

  T load(order written, place where = place::current()) const noexcept {
    return from_word(model::load(at(where), written));
  }
  void store(T value, order written, place where = place::current()) noexcept {
    model::store(at(where), to_word(value), written);
  }

  T exchange(T value, order written, place where = place::current()) noexcept {
    return modify(model::change::exchange, value, written, where);
  }
  T fetch_add(T amount, order written, place where = place::current()) noexcept {
    return modify(model::change::add, amount, written, where);
  }
  T fetch_sub(T amount, order written, place where = place::current()) noexcept {
    return modify(model::change::add, T{} - amount, written, where);
  }
  T fetch_and(T bits, order written, place where = place::current()) noexcept {
    return modify(model::change::bit_and, bits, written, where);
  }
  T fetch_or(T bits, order written, place where = place::current()) noexcept {
    return modify(model::change::bit_or, bits, written, where);
  }

  bool compare_exchange_strong(T& expected, T wanted, order written, place where = place::current()) noexcept {
    return compare_exchange(expected, wanted, false, written, nullptr, where);
  }
  bool compare_exchange_strong(T& expected, T wanted, order on_success, order on_failure,
                               place where = place::current()) noexcept {
    return compare_exchange(expected, wanted, false, on_success, &on_failure, where);
  }
  bool compare_exchange_weak(T& expected, T wanted, order on_success, order on_failure,
                             place where = place::current()) noexcept {
    return compare_exchange(expected, wanted, true, on_success, &on_failure, where);
  }

 private:
  // Without the sign, to match what the checker reads as the initial value.
  static std::uint64_t to_word(T value) noexcept {
    if constexpr (std::is_pointer_v<T>) {
      return reinterpret_cast<std::uintptr_t>(value);
    } else {
      return static_cast<std::uint64_t>(value) & (~std::uint64_t{0} >> (64 - 8 * sizeof(T)));
    }
  }

  static T from_word(std::uint64_t word) noexcept {
    if constexpr (std::is_pointer_v<T>) {
      return reinterpret_cast<T>(word);
    } else {
      return static_cast<T>(word);
    }
  }

  model::atomic_access at(place where) const noexcept { return {this, sizeof(atomic), where}; }

  T modify(model::change how, T operand, order written, place where) noexcept {
    return from_word(model::modify(at(where), how, to_word(operand), written));
  }

  bool compare_exchange(T& expected, T wanted, bool is_weak, order on_success, const order* on_failure,
                        place where) noexcept {
    const auto [found, replaced] =
        model::compare_exchange(at(where), to_word(expected), to_word(wanted), is_weak, on_success, on_failure);
    expected = from_word(found);
    return replaced;
  }

  T initial_{};
};

inline constexpr model::order relaxed = model::order::relaxed;
inline constexpr model::order acquire = model::order::acquire;
inline constexpr model::order release = model::order::release;
inline constexpr model::order acq_rel = model::order::acq_rel;
inline constexpr model::order seq_cst = model::order::seq_cst;

inline constexpr std::size_t cache_line_bytes = 64;

template <typename T>
void add_as_owner(atomic<T>& counter, typename atomic<T>::difference_type amount,
                  std::source_location where = std::source_location::current()) noexcept {
  counter.store(counter.load(relaxed, where) + amount, relaxed, where);
}

}  // namespace ldb::detail
