// What the system says of the CPU, and of our share of it.
#include "dispatch/cpu.h"

#include <hwy/timer.h>
#include <sched.h>

#include <unistd.h>
#include <algorithm>
#include <fstream>
#include <string>
#include <thread>

#include "lanewise/options.h"

namespace lanewise {
namespace {

namespace fs = std::filesystem;

std::optional<size_t> QuotaIn(const fs::path& group) {
  // "max" in v2 and -1 in v1 both leave the quota at or below 0.
  int64_t quota = 0;
  int64_t period = 0;
  if (std::ifstream v2(group / "cpu.max"); v2) {
    v2 >> quota >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<size_t>((quota - 1) / period + 1);
}

size_t AffinityCount() {
#ifdef CPU_COUNT
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) {
    return static_cast<size_t>(CPU_COUNT(&allowed));
  }
#endif
  return std::thread::hardware_concurrency();
}

}  // namespace

std::optional<size_t> CgroupCpuLimit(const fs::path& root) {
  std::optional<size_t> limit;
  std::ifstream membership(root / "proc/self/cgroup");
  // Each line is "id:controllers:path", and v2 lists no controllers.
  for (std::string id, controllers, path; std::getline(membership, id, ':') &&
                                          std::getline(membership, controllers, ':') &&
                                          std::getline(membership, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos)
      continue;
    // A container sees its own group at the top of the mount, so that is tried too.
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      if (const auto quota = QuotaIn(root / "sys/fs/cgroup" / controllers / group)) {
        limit = std::min(*quota, limit.value_or(*quota));
      }
      if (group.empty()) break;
    }
  }
  return limit;
}

size_t L2CacheBytes() {
#ifdef _SC_LEVEL2_CACHE_SIZE
  // Asking is slow in a virtual machine. Arm often gives no answer.
  static const auto kBytes =
      static_cast<size_t>(std::clamp(sysconf(_SC_LEVEL2_CACHE_SIZE), 256L << 10, 2L << 20));
  return kBytes;
#else
  return size_t{256} << 10;
#endif
}

size_t DefaultThreadCount() {
  // Read once: it takes longer than loading a small model.
  static const size_t kQuota = CgroupCpuLimit("/").value_or(kMaxThreads);
  return std::clamp<size_t>(std::min(AffinityCount(), kQuota), 1, kMaxThreads);
}

std::string CpuName() {
  char name[100] = {};
  if (hwy::platform::GetCpuString(name) && name[0] != '\0') {
    const std::string padded = name;
    return padded.substr(0, padded.find_last_not_of(' ') + 1);
  }
  return HWY_ARCH_X86 ? "x86-64" : "AArch64";
}

}  // namespace lanewise
