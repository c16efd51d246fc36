// How much of the machine this process may use.
#ifndef LANEWISE_PLATFORM_RESOURCES_H_
#define LANEWISE_PLATFORM_RESOURCES_H_

#include <cstddef>
#include <filesystem>

namespace lanewise::platform {

// The CPUs that the calling thread's affinity and the cgroup's quota allow. 0 if unknown.
size_t UsableCpuCount();

// The smaller of physical memory and the cgroup's limit. `root` is as in platform/cgroup.h.
size_t UsableMemoryBytes(const std::filesystem::path& root);

// The bytes in one core's data caches. 0 if the system does not say, as is common on Arm.
struct CacheSizes {
  size_t l1 = 0;
  size_t l2 = 0;
};
CacheSizes ReportedCacheSizes();

}  // namespace lanewise::platform

#endif  // LANEWISE_PLATFORM_RESOURCES_H_
