// The driver of TopK. With the input seen as x[outer][length][inner]:
//
//   indices[o][:][i] = the positions of the k largest or smallest of x[o][:][i], best first
//   values[o][j][i]  = x[o][indices[o][j][i]][i]
//
// NaN is the largest value, -0 ties with +0, and a tie goes to the earlier position. The input has
// any numeric type. The caller checks that k is at most the length, and allocates the outputs.
#ifndef LANEWISE_DISPATCH_LINE_TOP_K_H_
#define LANEWISE_DISPATCH_LINE_TOP_K_H_

#include "dispatch/device.h"
#include "dispatch/line/lines.h"
#include "lanewise/tensor.h"

namespace lanewise {

void TopK(Device& device, const Tensor& input, const AxisSplit& split, size_t k, bool largest,
          Tensor& values, Tensor& indices);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_LINE_TOP_K_H_
