#include <ldb/detail/spin_lock.hpp>

#include "base/backoff.hpp"

namespace ldb::detail {

void spin_lock::wait_until_free() const noexcept {
  for (backoff patience; is_locked();) patience.wait();
}

}  // namespace ldb::detail
