#ifndef LANEWISE_DISPATCH_CPU_H_
#define LANEWISE_DISPATCH_CPU_H_

#include <cstddef>

namespace lanewise {

// The sizes of one core's data caches. Results never depend on them.
size_t L1CacheBytes();
size_t L2CacheBytes();

// See platform::CpuFeatures.
bool HasDeepMissQueue();

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_CPU_H_
