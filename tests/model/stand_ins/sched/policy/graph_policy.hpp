// Stands in for the policy with the one that holds no thread back.
#pragma once

#include "sched/policy/policy.hpp"

namespace ldb::detail {

using graph_policy = policy;

}  // namespace ldb::detail
