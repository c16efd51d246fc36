#ifndef LANEWISE_KERNELS_ATTENTION_RECURRENCE_KERNELS_H_
#define LANEWISE_KERNELS_ATTENTION_RECURRENCE_KERNELS_H_

#include <cstddef>

namespace lanewise {

struct RecurrenceKernels {};

}  // namespace lanewise

#endif  // LANEWISE_KERNELS_ATTENTION_RECURRENCE_KERNELS_H_
