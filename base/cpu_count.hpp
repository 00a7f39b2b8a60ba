#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace ldb::detail {

// How many CPUs this process can keep busy: the lesser of its affinity mask and its cgroup's quota.
std::size_t allowed_cpus();

// The tightest CPU quota of this process's cgroup and its ancestors, version 1 or 2, rounded up to whole CPUs.
// `root` goes before every path, so that a test can supply the files.
std::optional<std::size_t> cgroup_cpu_quota(const std::string& root = "");

}  // namespace ldb::detail
