#ifndef LANEWISE_KERNELS_MEMORY_STREAMS_H_
#define LANEWISE_KERNELS_MEMORY_STREAMS_H_

#include <cstddef>

namespace lanewise {

// A kernel that waits for memory reads this many distant parts of its data in turn. The hardware
// prefetcher runs ahead of each, so one core reads up to half as fast again as from one.
inline constexpr size_t kMemoryStreams = 4;

}  // namespace lanewise

#endif  // LANEWISE_KERNELS_MEMORY_STREAMS_H_
