#pragma once

#include <stdexcept>

namespace ldb::driver {

// Its text names what cannot be done, and what to do instead.
struct failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace ldb::driver
