#include "platform/resources.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <thread>

#include "platform/cgroup.h"

namespace lanewise::platform {
namespace {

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

size_t UsableCpuCount() {
  // The quota is read once, since that takes longer than loading a small model.
  static const size_t kQuota = CgroupCpuLimit("/").value_or(SIZE_MAX);
  return std::min(AffinityCount(), kQuota);
}

size_t UsableMemoryBytes(const std::filesystem::path& root) {
  const size_t physical =
      static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return std::min(physical, CgroupMemoryLimit(root).value_or(physical));
}

CacheSizes ReportedCacheSizes() {
#ifdef _SC_LEVEL2_CACHE_SIZE
  const auto bytes = [](int name) { return static_cast<size_t>(std::max(sysconf(name), 0L)); };
  return {bytes(_SC_LEVEL1_DCACHE_SIZE), bytes(_SC_LEVEL2_CACHE_SIZE)};
#else
  return {};
#endif
}

}  // namespace lanewise::platform
