#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <ldb/detail/support.hpp>
#include <memory>
#include <utility>

namespace ldb {
namespace detail {

using local_value = std::unique_ptr<void, void (*)(void*)>;

// Names one value in every thread.
class local_key {
 public:
  local_key();
  local_key(const local_key&) = delete;
  local_key& operator=(const local_key&) = delete;
  ~local_key();

  void* find() const noexcept;
  void* store(local_value value) const;

 private:
  std::size_t index_;     // reused by later keys
  std::uint64_t serial_;  // never reused
};

}  // namespace detail

// Storage with one T for each thread: the thread_local that follows a thread from worker to worker. A thread's T is
// made at its first use, and destroyed when the thread ends, before join() returns.
template <typename T>
class local {
 public:
  local() : make_{[] { return new T(); }} {}

  // Each thread starts with a copy of `initial`.
  explicit local(T initial)
    requires std::copy_constructible<T>
      : make_{[initial = std::move(initial)] { return new T(initial); }} {}

  T& get() const {
    void* value = key_.find();
    if (value == nullptr) value = key_.store({make_(), [](void* made) { delete static_cast<T*>(made); }});
    return *static_cast<T*>(value);
  }

  T& operator*() const { return get(); }
  T* operator->() const { return std::addressof(get()); }

 private:
  detail::local_key key_;
  std::function<T*()> make_;
};

}  // namespace ldb
