#include "base/cpu_count.hpp"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <sstream>
#include <vector>

#include "base/file.hpp"

namespace ldb::detail {
namespace {

constexpr std::size_t max_cpus = 8192;

struct hierarchy {
  bool version_2 = false;
  std::string mounted_group;  // a container often mounts only its own branch
  std::string mount_point;
};

bool lists_cpu_controller(const std::string& commas) { return ("," + commas + ",").find(",cpu,") != std::string::npos; }

// A line of mountinfo: ID PARENT DEVICE ROOT MOUNT_POINT OPTIONS... - TYPE SOURCE SUPER_OPTIONS
std::vector<hierarchy> cpu_hierarchies(const std::string& root) {
  std::vector<hierarchy> found;
  std::istringstream mounts{read_small_file(root + "/proc/self/mountinfo")};
  for (std::string line; std::getline(mounts, line);) {
    std::istringstream stream{line};
    const std::vector<std::string> words{std::istream_iterator<std::string>{stream}, {}};
    const auto dash = std::ranges::find(words, "-");
    if (dash - words.begin() < 5 || words.end() - dash < 4) continue;
    if (dash[1] == "cgroup2" || (dash[1] == "cgroup" && lists_cpu_controller(dash[3])))
      found.push_back({dash[1] == "cgroup2", words[3], words[4]});
  }
  return found;
}

// A line of /proc/self/cgroup: ID:CONTROLLERS:GROUP. Returns the group's path below the mount point.
std::string own_group(const std::string& root, const hierarchy& tree) {
  std::istringstream groups{read_small_file(root + "/proc/self/cgroup")};
  for (std::string id, controllers, group;
       std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, group);) {
    if (tree.version_2 ? !controllers.empty() : !lists_cpu_controller(controllers)) continue;
    if (tree.mounted_group == "/") return group;
    return group.starts_with(tree.mounted_group) ? group.substr(tree.mounted_group.size()) : "";
  }
  return "";
}

std::optional<std::size_t> quota_of(const std::string& folder, bool version_2) {
  std::istringstream text{version_2 ? read_small_file(folder + "/cpu.max")
                                    : read_small_file(folder + "/cpu.cfs_quota_us") + " " +
                                          read_small_file(folder + "/cpu.cfs_period_us")};
  std::int64_t quota = 0;  // "max" and -1 mean none
  std::int64_t period = 0;
  if (!(text >> quota >> period) || quota <= 0 || period <= 0) return std::nullopt;
  return (quota - 1) / period + 1;
}

}  // namespace

std::optional<std::size_t> cgroup_cpu_quota(const std::string& root) {
  std::optional<std::size_t> tightest;
  for (const hierarchy& tree : cpu_hierarchies(root)) {
    const std::string top = root + tree.mount_point;
    for (std::string group = own_group(root, tree);;) {
      if (const auto quota = quota_of(top + group, tree.version_2))
        tightest = std::min(*quota, tightest.value_or(*quota));
      const std::size_t slash = group.rfind('/');
      if (slash == std::string::npos) break;
      group.resize(slash);
    }
  }
  return tightest;
}

std::size_t allowed_cpus() {
  std::vector<cpu_set_t> mask(max_cpus / CPU_SETSIZE);
  const std::size_t bytes = mask.size() * sizeof(cpu_set_t);
  const long count =
      sched_getaffinity(0, bytes, mask.data()) == 0 ? CPU_COUNT_S(bytes, mask.data()) : sysconf(_SC_NPROCESSORS_ONLN);
  const auto usable = static_cast<std::size_t>(std::max(count, 1L));
  return std::min(usable, cgroup_cpu_quota().value_or(usable));
}

}  // namespace ldb::detail
