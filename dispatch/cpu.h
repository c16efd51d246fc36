#ifndef LANEWISE_DISPATCH_CPU_H_
#define LANEWISE_DISPATCH_CPU_H_

#include <cstddef>

namespace lanewise {

// The size of one core's L2 cache. Results never depend on it.
size_t L2CacheBytes();

// See platform::CpuFeatures.
bool HasDeepMissQueue();

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_CPU_H_
