// Drivers for the kernels that work along an axis. A line is the elements along that axis.
#ifndef LANEWISE_DISPATCH_LINE_LINES_H_
#define LANEWISE_DISPATCH_LINE_LINES_H_

#include "core/broadcast.h"
#include "dispatch/device.h"
#include "lanewise/tensor.h"

namespace lanewise {

// A tensor seen as [outer, length, inner], to be worked on along the middle.
struct AxisSplit {
  size_t outer;
  size_t length;
  size_t inner;

  // With the axes from `first` up to but without `last` as the middle.
  static AxisSplit Of(const Shape& shape, size_t first, size_t last) {
    return {static_cast<size_t>(shape.Product(0, first)),
            static_cast<size_t>(shape.Product(first, last)),
            static_cast<size_t>(shape.Product(last, shape.rank()))};
  }
};

// `output` has one element for each position along the axes that are not `reduced`.
void Reduce(Device& device, Reduction reduction, const Tensor& input, AxisMask reduced,
            Tensor& output);

// Over the last axis of two tensors of one shape.
void Dot(Device& device, const Tensor& a, const Tensor& b, Tensor& output);

// The place of each line's maximum or minimum, where a NaN wins. No line is empty.
void LocateExtremes(Device& device, Reduction extreme, bool last, const Tensor& input,
                    const AxisSplit& split, int64_t* positions);

// `output` may be `input`.
void MapLines(Device& device, const LineKernel& kernel, const LineOptions& options,
              const Tensor& input, const AxisSplit& split, Tensor& output);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_LINE_LINES_H_
