#include "base/cgroup.hpp"

#include <algorithm>
#include <iterator>
#include <sstream>
#include <vector>

#include "base/file.hpp"

namespace ldb::detail {
namespace {

struct hierarchy {
  bool version_2 = false;
  std::string mounted_group;  // a container often mounts only its own branch
  std::string mount_point;
};

bool lists(const std::string& commas, const std::string& controller) {
  return ("," + commas + ",").find("," + controller + ",") != std::string::npos;
}

// A line of mountinfo: ID PARENT DEVICE ROOT MOUNT_POINT OPTIONS... - TYPE SOURCE SUPER_OPTIONS
std::vector<hierarchy> hierarchies_with(const std::string& controller, const std::string& root) {
  std::vector<hierarchy> found;
  std::istringstream mounts{read_small_file(root + "/proc/self/mountinfo")};
  for (std::string line; std::getline(mounts, line);) {
    std::istringstream stream{line};
    const std::vector<std::string> words{std::istream_iterator<std::string>{stream}, {}};
    const auto dash = std::ranges::find(words, "-");
    if (dash - words.begin() < 5 || words.end() - dash < 4) continue;
    if (dash[1] == "cgroup2" || (dash[1] == "cgroup" && lists(dash[3], controller)))
      found.push_back({dash[1] == "cgroup2", words[3], words[4]});
  }
  return found;
}

// A line of /proc/self/cgroup: ID:CONTROLLERS:GROUP. Returns the group's path below the mount point.
std::string own_group(const std::string& controller, const std::string& root, const hierarchy& tree) {
  std::istringstream groups{read_small_file(root + "/proc/self/cgroup")};
  for (std::string id, controllers, group;
       std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, group);) {
    if (tree.version_2 ? !controllers.empty() : !lists(controllers, controller)) continue;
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

std::optional<std::int64_t> memory_limit_of(const std::string& folder, bool version_2) {
  constexpr std::int64_t unlimited = std::int64_t{1} << 50;  // version 1 writes a number near 2^63, and version 2 "max"
  std::int64_t least = unlimited;
  for (const char* name :
       version_2 ? std::vector{"/memory.max", "/memory.high"} : std::vector{"/memory.limit_in_bytes"}) {
    std::istringstream text{read_small_file(folder + name)};
    if (std::int64_t bytes = 0; text >> bytes && bytes > 0) least = std::min(least, bytes);
  }
  return least < unlimited ? std::optional{least} : std::nullopt;
}

template <typename Limit>
std::optional<Limit> tightest(const std::string& controller, const std::string& root,
                              std::optional<Limit> (*limit_of)(const std::string& folder, bool version_2)) {
  std::optional<Limit> least;
  for (const hierarchy& tree : hierarchies_with(controller, root)) {
    const std::string top = root + tree.mount_point;
    for (std::string group = own_group(controller, root, tree);;) {
      if (const auto limit = limit_of(top + group, tree.version_2)) least = std::min(*limit, least.value_or(*limit));
      const std::size_t slash = group.rfind('/');
      if (slash == std::string::npos) break;
      group.resize(slash);
    }
  }
  return least;
}

}  // namespace

std::optional<std::size_t> cgroup_cpu_quota(const std::string& root) { return tightest("cpu", root, quota_of); }

std::optional<std::int64_t> cgroup_memory_limit(const std::string& root) {
  return tightest("memory", root, memory_limit_of);
}

}  // namespace ldb::detail
