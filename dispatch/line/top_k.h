#ifndef LANEWISE_DISPATCH_LINE_TOP_K_H_
#define LANEWISE_DISPATCH_LINE_TOP_K_H_

#include "dispatch/device.h"
#include "lanewise/tensor.h"

namespace lanewise {

// The places of the `k` largest or smallest elements in each row of `length`, best first. NaN is
// the largest, -0 ties with +0, and ties go to the earlier. Elements have 32 or 64 bits.
void FindTopK(Device& device, const Tensor& input, size_t length, size_t k, bool largest,
              int64_t* positions);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_LINE_TOP_K_H_
