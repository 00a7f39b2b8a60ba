// The limits that this process's cgroup and its ancestors set, in version 1 or 2. Each is the tightest of them.
// `root` goes before every path, so that a test can supply the files.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

namespace ldb::detail {

std::optional<std::size_t> cgroup_cpu_quota(const std::string& root = "");      // rounded up to whole CPUs
std::optional<std::int64_t> cgroup_memory_limit(const std::string& root = "");  // in bytes

}  // namespace ldb::detail
