#pragma once

#include <cstddef>
#include <string>

namespace ldb::detail {

// How many CPUs this process can keep busy: the lesser of its affinity mask and its cgroup's quota.
// `root` is as in cgroup.hpp.
std::size_t allowed_cpus(const std::string& root = "");

}  // namespace ldb::detail
