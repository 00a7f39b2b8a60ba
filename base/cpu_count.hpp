#pragma once

#include <cstddef>

namespace ldb::detail {

// How many CPUs this process can keep busy: the lesser of its affinity mask and its cgroup's quota.
std::size_t allowed_cpus();

}  // namespace ldb::detail
