#pragma once

#include <ldb/detail/atomic.hpp>

namespace ldb::detail {

// True while a trace is being recorded. One store turns every worker's recording on or off.
extern atomic<bool> recording;

}  // namespace ldb::detail
