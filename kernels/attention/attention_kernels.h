#ifndef LANEWISE_KERNELS_ATTENTION_ATTENTION_KERNELS_H_
#define LANEWISE_KERNELS_ATTENTION_ATTENTION_KERNELS_H_

#include <cstddef>

namespace lanewise {

struct AttentionKernels {};

}  // namespace lanewise

#endif  // LANEWISE_KERNELS_ATTENTION_ATTENTION_KERNELS_H_
