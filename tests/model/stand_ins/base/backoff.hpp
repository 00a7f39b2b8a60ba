// Stands in for spinning: the checker runs another thread instead.
#pragma once

#include "tests/model/checker/model.hpp"

namespace ldb::detail {

class backoff {
 public:
  void wait() noexcept { model::yield(); }
};

}  // namespace ldb::detail
