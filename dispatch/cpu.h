#ifndef LANEWISE_DISPATCH_CPU_H_
#define LANEWISE_DISPATCH_CPU_H_

#include <cstddef>
#include <filesystem>
#include <optional>

namespace lanewise {

// One core's. Results never depend on it.
size_t L2CacheBytes();

// How many CPUs' worth of time the process's cgroup and its ancestors allow, rounded up, under
// cgroup v1 or v2. `root` is where /proc and /sys are.
std::optional<size_t> CgroupCpuLimit(const std::filesystem::path& root);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_CPU_H_
