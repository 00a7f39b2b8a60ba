#pragma once

#include <cstddef>

namespace ldb::detail {

// One worker's reservations that no thread holds yet, so that few spawns and exits go to the pool.
template <typename Pool>
class spare_reservations {
 public:
  void take(Pool& pool) {
    if (count_ == 0) [[unlikely]] {
      pool.reserve(batch);
      count_ = batch;
    }
    --count_;
  }

  void give(Pool& pool) noexcept {
    if (++count_ > 4 * batch) [[unlikely]] {
      pool.unreserve(2 * batch);
      count_ -= 2 * batch;
    }
  }

 private:
  static constexpr std::size_t batch = 16;

  std::size_t count_ = 0;
};

}  // namespace ldb::detail
