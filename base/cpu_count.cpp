#include "base/cpu_count.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "base/cgroup.hpp"

namespace ldb::detail {

std::size_t allowed_cpus(const std::string& root) {
  constexpr std::size_t max_cpus = 8192;
  std::vector<cpu_set_t> mask(max_cpus / CPU_SETSIZE);
  const std::size_t bytes = mask.size() * sizeof(cpu_set_t);
  const long count =
      sched_getaffinity(0, bytes, mask.data()) == 0 ? CPU_COUNT_S(bytes, mask.data()) : sysconf(_SC_NPROCESSORS_ONLN);
  const auto usable = static_cast<std::size_t>(std::max(count, 1L));
  return std::min(usable, cgroup_cpu_quota(root).value_or(usable));
}

}  // namespace ldb::detail
