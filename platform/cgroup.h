// The limits that Linux control groups put on this process, under cgroup v1 or v2. Each is the
// tightest among the process's group and its ancestors. `root` is the folder that holds proc/ and
// the mounts: "/", except in tests.
#ifndef LANEWISE_PLATFORM_CGROUP_H_
#define LANEWISE_PLATFORM_CGROUP_H_

#include <cstddef>
#include <filesystem>
#include <optional>

namespace lanewise::platform {

// How many CPUs' worth of time is allowed, rounded up.
std::optional<size_t> CgroupCpuLimit(const std::filesystem::path& root);

// In bytes. Where v1 has no limit, it reports one far beyond any machine's memory.
std::optional<size_t> CgroupMemoryLimit(const std::filesystem::path& root);

}  // namespace lanewise::platform

#endif  // LANEWISE_PLATFORM_CGROUP_H_
