// What the system says of the CPU, brought within the ranges that the drivers work with.
#include "dispatch/cpu.h"

#include <algorithm>
#include <string>

#include "lanewise/options.h"
#include "platform/cpu_features.h"
#include "platform/resources.h"

namespace lanewise {

// The sizes are asked for once, since asking is slow in a virtual machine.
size_t L1CacheBytes() {
  static const size_t kBytes =
      std::clamp(platform::ReportedCacheSizes().l1, size_t{32} << 10, size_t{64} << 10);
  return kBytes;
}

size_t L2CacheBytes() {
  static const size_t kBytes =
      std::clamp(platform::ReportedCacheSizes().l2, size_t{256} << 10, size_t{2} << 20);
  return kBytes;
}

bool HasDeepMissQueue() {
  static const bool kHasIt = platform::DetectCpuFeatures().deep_miss_queue;
  return kHasIt;
}

size_t DefaultThreadCount() {
  return std::clamp<size_t>(platform::UsableCpuCount(), 1, kMaxThreads);
}

std::string CpuName() { return platform::CpuBrand(); }

}  // namespace lanewise
