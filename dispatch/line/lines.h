// The drivers that work along an axis. With the input seen as x[outer][length][inner], a line is
// x[o][:][i], and its number is o * inner + i.
//
//   Reduce, Dot, LocateExtremes:    output[o][i]    = f(x[o][:][i])
//   MapLines, StandardizeAndScale:  output[o][:][i] = f(x[o][:][i])
//
// Tensors come in their own types. Where a kernel needs another type, one block at a time is
// converted in scratch memory, with the same results as if the whole tensor had been cast.
//
// The caller checks the shapes, allocates the output, and chooses types that have kernels.
#ifndef LANEWISE_DISPATCH_LINE_LINES_H_
#define LANEWISE_DISPATCH_LINE_LINES_H_

#include "core/broadcast.h"
#include "dispatch/device.h"
#include "lanewise/tensor.h"

namespace lanewise {

// A tensor seen as [outer, length, inner], to be worked on along the middle axis.
struct AxisSplit {
  size_t outer;
  size_t length;
  size_t inner;
  // Both 0 for a dense tensor. Only ReduceAxis and LocateExtremes take others, for their input.
  size_t outer_stride = 0;
  size_t length_stride = 0;

  // The axes from `first` up to but without `last` make the middle axis.
  static AxisSplit Of(const Shape& shape, size_t first, size_t last) {
    return {static_cast<size_t>(shape.Product(0, first)),
            static_cast<size_t>(shape.Product(first, last)),
            static_cast<size_t>(shape.Product(last, shape.rank()))};
  }

  size_t line_count() const { return outer * inner; }
  // The index in the tensor of the element at `position` along the line numbered `line`.
  size_t IndexOf(size_t line, size_t position) const {
    if (inner == 1) return line * length + position;
    return (line / inner * length + position) * inner + line % inner;
  }
};

// Combines the elements along the `reduced` axes, in the output's type. `output` has one element
// for each position along the other axes.
void Reduce(Device& device, Reduction reduction, const Tensor& input, AxisMask reduced,
            Tensor& output);

// The same along the middle axis of `split`.
void ReduceAxis(Device& device, Reduction reduction, const Tensor& input, const AxisSplit& split,
                Tensor& output);

// Sums a * b over the last axis. `a` and `b` have one shape, and all three have one type. The
// 16-bit floats are summed in float32 and rounded once.
void Dot(Device& device, const Tensor& a, const Tensor& b, Tensor& output);

// Writes the position of each line's maximum or minimum, for which a NaN always counts. Of equal
// elements it takes the first, or the last if `last`. No line may be empty.
void LocateExtremes(Device& device, Reduction extreme, bool last, const Tensor& input,
                    const AxisSplit& split, int64_t* positions);

// Runs the kernel for `compute_type` on each line. options.scale and options.bias hold that type.
// `output` has as many elements as `input`, and may be `input`.
void MapLines(Device& device, const ByType<LineKernel>& kernels, ElementType compute_type,
              const LineOptions& options, const Tensor& input, const AxisSplit& split,
              Tensor& output);

// Standardises over all axes from `first_axis` on, then multiplies by `scale`, then adds `bias`
// unless that is null. Both hold `compute_type` and broadcast to the input's shape, which the
// output shares. options.scale and options.bias must be null.
void StandardizeAndScale(Device& device, ElementType compute_type, const LineOptions& options,
                         const Tensor& input, size_t first_axis, const Tensor& scale,
                         const Tensor* bias, Tensor& output);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_LINE_LINES_H_
