#ifndef LANEWISE_KERNELS_BLOCKWISE_BLOCKWISE_KERNELS_H_
#define LANEWISE_KERNELS_BLOCKWISE_BLOCKWISE_KERNELS_H_

#include <cstddef>

namespace lanewise {

struct BlockwiseKernels {};

}  // namespace lanewise

#endif  // LANEWISE_KERNELS_BLOCKWISE_BLOCKWISE_KERNELS_H_
