#pragma once

#include "tests/model/checker/check.hpp"
#include "tests/model/checker/model.hpp"

namespace ldb::model {

check checker_check();
check event_ring_check();
check idle_check();
check mutex_check();
check run_queue_check();
check wait_slot_check();

}  // namespace ldb::model
