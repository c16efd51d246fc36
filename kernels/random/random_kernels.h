// Random bits from Threefry-2x32 with 20 rounds (Salmon and others, "Parallel random numbers: as
// easy as 1, 2, 3", 2011). It is counter-based: two words of output are a function of a key and a
// counter alone, so they do not depend on which vector or thread computes them.
#ifndef LANEWISE_KERNELS_RANDOM_RANDOM_KERNELS_H_
#define LANEWISE_KERNELS_RANDOM_RANDOM_KERNELS_H_

#include <cstddef>
#include <cstdint>

namespace lanewise {

struct RandomKernels {
  // Writes two words for each of `count` counters from `first` on. They must not span a multiple of
  // 2^32. The low half of a key or a counter is the generator's first word.
  void (*draw)(uint64_t key, uint64_t first, size_t count, uint32_t* words);
};

}  // namespace lanewise

#endif  // LANEWISE_KERNELS_RANDOM_RANDOM_KERNELS_H_
