#include "base/cpu_count.hpp"

#include "base/cgroup.hpp"

#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <ldb/ldb.hpp>
#include <thread>

namespace ldb::detail {
namespace {

class cgroup_quota : public testing::Test {
 protected:
  ~cgroup_quota() override { std::filesystem::remove_all(root_); }

  void write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path{root_ + path}.parent_path());
    std::ofstream{root_ + path} << text;
  }

  void use_version_2(const std::string& group) const {
    write("/proc/self/mountinfo",
          "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 22 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n");
    write("/proc/self/cgroup", "0::" + group + "\n");
  }

  std::size_t cpus() const { return allowed_cpus(root_); }
  std::optional<std::size_t> quota() const { return cgroup_cpu_quota(root_); }
  std::optional<std::int64_t> memory_limit() const { return cgroup_memory_limit(root_); }

 private:
  const std::string root_ = testing::TempDir() + "ldb-cgroup-" + std::to_string(getpid());
};

TEST_F(cgroup_quota, is_none_without_cgroups) { EXPECT_EQ(quota(), std::nullopt); }

TEST_F(cgroup_quota, is_none_when_unlimited) {
  use_version_2("/service");
  write("/sys/fs/cgroup/service/cpu.max", "max 100000\n");
  EXPECT_EQ(quota(), std::nullopt);
}

TEST_F(cgroup_quota, takes_the_tightest_ancestor) {
  use_version_2("/slice/service/task");
  write("/sys/fs/cgroup/slice/cpu.max", "100000 100000\n");
  write("/sys/fs/cgroup/slice/service/cpu.max", "max 100000\n");
  write("/sys/fs/cgroup/slice/service/task/cpu.max", "400000 100000\n");
  EXPECT_EQ(quota(), 1U);
  EXPECT_EQ(cpus(), 1U) << "which is the default number of workers";
}

TEST_F(cgroup_quota, of_memory_is_the_tightest_of_the_ancestors_hard_and_soft_limits) {
  use_version_2("/slice/service");
  write("/sys/fs/cgroup/slice/service/memory.max", "max\n");
  EXPECT_EQ(memory_limit(), std::nullopt);
  write("/sys/fs/cgroup/slice/memory.max", "536870912\n");
  EXPECT_EQ(memory_limit(), 512 << 20);
  write("/sys/fs/cgroup/slice/service/memory.high", "268435456\n");
  EXPECT_EQ(memory_limit(), 256 << 20);
}

TEST_F(cgroup_quota, of_memory_in_version_1_is_none_when_huge) {
  write("/proc/self/mountinfo", "30 22 0:26 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n");
  write("/proc/self/cgroup", "4:memory:/service\n");
  write("/sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_EQ(memory_limit(), std::nullopt);
  write("/sys/fs/cgroup/memory/service/memory.limit_in_bytes", "1073741824\n");
  EXPECT_EQ(memory_limit(), 1 << 30);
}

TEST_F(cgroup_quota, rounds_up_at_the_root_of_a_container) {
  use_version_2("/");
  write("/sys/fs/cgroup/cpu.max", "250000 100000\n");
  EXPECT_EQ(quota(), 3U);
}

TEST_F(cgroup_quota, reads_version_1_where_only_a_branch_is_mounted) {
  write("/proc/self/mountinfo",
        "31 22 0:27 /pod /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
        "32 22 0:28 /pod /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n");
  write("/proc/self/cgroup", "3:cpuset:/pod/other\n2:cpu,cpuacct:/pod/app\n");
  write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  write("/sys/fs/cgroup/cpu,cpuacct/app/cpu.cfs_quota_us", "200000\n");
  write("/sys/fs/cgroup/cpu,cpuacct/app/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(quota(), 2U);
}

TEST(default_workers, follow_the_affinity_mask) {
  unsetenv("LDB_WORKERS");
  std::thread{[] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(ldb::run([] { return ldb::stats().workers; }), 1);
  }}.join();
}

}  // namespace
}  // namespace ldb::detail
