#pragma once

namespace ldb::detail {

// A static object that is never destroyed, because other threads may still use it while the process exits.
template <typename T>
class immortal {
 public:
  constexpr immortal() : value_{} {}
  immortal(const immortal&) = delete;
  immortal& operator=(const immortal&) = delete;
  ~immortal() {}

  T& operator*() noexcept { return value_; }
  T* operator->() noexcept { return &value_; }

 private:
  union {
    T value_;
  };
};

}  // namespace ldb::detail
