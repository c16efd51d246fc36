#include "platform/cgroup.h"

#include "platform/resources.h"
#include "tests/support/testing.h"

namespace lanewise::platform {
namespace {

// A fake /proc and /sys.
class Cgroups : public testing::Test {
 protected:
  void Join(std::string_view groups) { root_.Write("proc/self/cgroup", groups); }
  void Mount(const std::string& top, const std::string& point, const std::string& type,
             const std::string& options) {
    mounts_ += "31 24 0:27 " + top + " " + point + " rw,nosuid shared:9 - " + type + " cgroup " +
               options + "\n";
    root_.Write("proc/self/mountinfo", mounts_);
  }
  void SetV1Quota(const std::string& folder, std::string_view quota) {
    root_.Write(folder + "/cpu.cfs_quota_us", quota);
    root_.Write(folder + "/cpu.cfs_period_us", "100000\n");
  }
  std::optional<size_t> Cpus() const { return CgroupCpuLimit(root_.path()); }
  std::optional<size_t> Memory() const { return CgroupMemoryLimit(root_.path()); }

  TemporaryFolder root_;
  std::string mounts_ = "24 1 8:1 / / rw - ext4 /dev/sda1 rw\n";
};

TEST_F(Cgroups, MissingOrMalformedFilesSetNoLimit) {
  EXPECT_EQ(Cpus(), std::nullopt);
  EXPECT_EQ(Memory(), std::nullopt);
  Join("0::/\n");
  mounts_ += "\nnonsense\n - cgroup2\n";
  Mount("/", "/groups", "cgroup2", "rw");
  root_.Write("groups/cpu.max", "100000 0\n");
  root_.Write("groups/memory.max", "");
  EXPECT_EQ(Cpus(), std::nullopt);
  EXPECT_EQ(Memory(), std::nullopt);
}

TEST_F(Cgroups, TheTightestV2AncestorCounts) {
  Join("0::/outer/inner\n");
  Mount("/", "/sys/fs/cgroup", "cgroup2", "rw,nsdelegate");
  root_.Write("sys/fs/cgroup/outer/inner/cpu.max", "max 100000\n");
  root_.Write("sys/fs/cgroup/outer/inner/memory.max", "max\n");
  EXPECT_EQ(Cpus(), std::nullopt);
  EXPECT_EQ(Memory(), std::nullopt);
  root_.Write("sys/fs/cgroup/outer/cpu.max", "250000 100000\n");
  root_.Write("sys/fs/cgroup/cpu.max", "800000 100000\n");
  root_.Write("sys/fs/cgroup/outer/memory.max", "8589934592\n");
  root_.Write("sys/fs/cgroup/memory.max", "17179869184\n");
  EXPECT_EQ(Cpus(), 3);
  EXPECT_EQ(Memory(), size_t{8} << 30);
}

TEST_F(Cgroups, V1ControllersMayBeListedInAnyOrder) {
  Mount("/docker/1234", "/sys/fs/cgroup/cpuset", "cgroup", "rw,cpuset");
  Mount("/docker/1234", "/sys/fs/cgroup/cpu,cpuacct", "cgroup", "rw,cpuacct,cpu");
  SetV1Quota("sys/fs/cgroup/cpuset", "100000\n");
  SetV1Quota("sys/fs/cgroup/cpu,cpuacct", "150000\n");
  for (const std::string controllers : {"cpu,cpuacct", "cpuacct,cpu"}) {
    Join("5:cpuset:/docker/1234\n4:" + controllers + ":/docker/1234\n");
    EXPECT_EQ(Cpus(), 2) << controllers;
  }
  SetV1Quota("sys/fs/cgroup/cpu,cpuacct", "-1\n");
  EXPECT_EQ(Cpus(), std::nullopt);
}

TEST_F(Cgroups, AGroupIsFoundBelowTheTopOfItsMount) {
  Join("4:cpu:/my pod/a:b\n");
  Mount("/my\\040pod", "/odd\\040place", "cgroup", "rw,cpu");
  SetV1Quota("odd place", "400000\n");
  SetV1Quota("odd place/a:b", "50000\n");
  EXPECT_EQ(Cpus(), 1);
}

TEST_F(Cgroups, AnotherGroupsMountIsIgnored) {
  Join("4:cpu:/docker/1234\n");
  Mount("/docker/12", "/other", "cgroup", "rw,cpu");
  SetV1Quota("other", "100000\n");
  EXPECT_EQ(Cpus(), std::nullopt);
}

TEST_F(Cgroups, EachControllerOfAHybridHasItsOwnVersion) {
  Join("0::/new\n3:memory:/old/job\n");
  Mount("/", "/unified", "cgroup2", "rw");
  Mount("/", "/memory", "cgroup", "rw,memory");
  root_.Write("unified/new/cpu.max", "200000 100000\n");
  root_.Write("memory/old/memory.limit_in_bytes", "4096\n");
  root_.Write("memory/old/job/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_EQ(Cpus(), 2);
  EXPECT_EQ(Memory(), 4096);
}

TEST_F(Cgroups, V1TellsTheMemoryLimitOfHiddenAncestors) {
  Join("3:memory:/pod/container\n");
  Mount("/pod/container", "/memory", "cgroup", "ro,memory");
  root_.Write("memory/memory.limit_in_bytes", "9223372036854771712\n");
  root_.Write("memory/memory.stat", "cache 12\nhierarchical_memory_limit 8192\ntotal_rss 7\n");
  EXPECT_EQ(Memory(), 8192);
}

TEST_F(Cgroups, UsableMemoryIsTheSmallerOfTheMachinesAndTheGroups) {
  const size_t physical = UsableMemoryBytes(root_.path());
  EXPECT_GT(physical, size_t{1} << 20);
  Join("0::/\n");
  Mount("/", "/groups", "cgroup2", "rw");
  root_.Write("groups/memory.max", std::to_string(2 * physical));
  EXPECT_EQ(UsableMemoryBytes(root_.path()), physical);
  root_.Write("groups/memory.max", "1048576\n");
  EXPECT_EQ(UsableMemoryBytes(root_.path()), size_t{1} << 20);
}

}  // namespace
}  // namespace lanewise::platform
