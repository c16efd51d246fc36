// Drivers for the kernels that work along an axis.
#ifndef LANEWISE_DISPATCH_REDUCE_H_
#define LANEWISE_DISPATCH_REDUCE_H_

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
void Reduce(Device& device, const ReduceKernel& kernel, const Tensor& input, AxisMask reduced,
            Tensor& output);

// Over the last axis of two tensors of one shape.
void Dot(Device& device, const Tensor& a, const Tensor& b, Tensor& output);

void Softmax(Device& device, const SoftmaxKernel& kernel, const Tensor& input,
             const AxisSplit& split, Tensor& output);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_REDUCE_H_
