// Reductions of a view with strides, which read it where it lies.
//
// That works if the axes, in the order of their strides, merge to [any][outer][length][inner] with
// a stride of 1 in the last, and the axes that are kept stay in their order. Any other view is
// gathered first.
#ifndef LANEWISE_DISPATCH_LINE_STRIDED_LINES_H_
#define LANEWISE_DISPATCH_LINE_STRIDED_LINES_H_

#include "dispatch/line/lines.h"

namespace lanewise {

// As in lines.h, for an `input` whose elements lie `strides` apart. It is not empty.
void ReduceView(Device& device, Reduction reduction, const Tensor& input, const Strides& strides,
                AxisMask reduced, Tensor& output);
void LocateExtremesInView(Device& device, Reduction extreme, bool last, const Tensor& input,
                          const Strides& strides, size_t axis, int64_t* positions);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_LINE_STRIDED_LINES_H_
