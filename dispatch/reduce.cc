#include "dispatch/reduce.h"

#include <algorithm>

#include "core/memory.h"
#include "core/tensor_internals.h"

namespace lanewise {
namespace {

// Cuts the work into matrices, and calls along_rows(matrix, first_row) if the axis is the
// innermost, else along_columns(matrix, outer, first_column).
template <class AlongRows, class AlongColumns>
void ForEachMatrix(Device& device, const Tensor& input, const AxisSplit& split, size_t work_each,
                   const AlongRows& along_rows, const AlongColumns& along_columns) {
  const size_t size = ElementSize(input.type());
  const size_t length = split.length;
  if (split.inner == 1) {
    device.ParallelFor(split.outer, (length + 1) * work_each, [&](size_t begin, size_t end) {
      along_rows(
          MatrixView{AddBytes(input.data(), begin * length * size), end - begin, length, length},
          begin);
    });
    return;
  }
  constexpr size_t kStripColumns = 512;
  const size_t strips = DivideUp(split.inner, kStripColumns);
  const size_t strip_work = (length + 1) * std::min(split.inner, kStripColumns) * work_each;
  device.ParallelFor(split.outer * strips, strip_work, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      const size_t outer = i / strips;
      const size_t column = i % strips * kStripColumns;
      const void* corner = AddBytes(input.data(), (outer * length * split.inner + column) * size);
      along_columns(
          MatrixView{corner, length, std::min(kStripColumns, split.inner - column), split.inner},
          outer, column);
    }
  });
}

void ReduceAxis(Device& device, const ReduceKernel& kernel, const Tensor& input,
                const AxisSplit& split, Tensor& output) {
  void* results = output.mutable_data();
  const size_t size = ElementSize(input.type());
  ForEachMatrix(
      device, input, split, 1,
      [&](const MatrixView& matrix, size_t row) {
        kernel.each_row(matrix, AddBytes(results, row * size));
      },
      [&](const MatrixView& matrix, size_t outer, size_t column) {
        kernel.each_column(matrix, AddBytes(results, (outer * split.inner + column) * size));
      });
}

}  // namespace

void Reduce(Device& device, const ReduceKernel& kernel, const Tensor& input, AxisMask reduced,
            Tensor& output) {
  if (output.size() == 0) return;
  if (input.size() == 0) return ReduceAxis(device, kernel, input, {1, 0, output.size()}, output);
  if (input.size() == output.size()) return CopyElements(input, output);

  // The longest axis goes first, which leaves the least for the others.
  const Shape shape = MergeAxes(input.shape(), {&reduced, 1});
  size_t longest = shape.rank();
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    if (HasAxis(reduced, axis) && (longest == shape.rank() || shape[axis] >= shape[longest]))
      longest = axis;
  }
  const AxisSplit split = AxisSplit::Of(shape, longest, longest + 1);
  if (split.outer * split.inner == output.size())
    return ReduceAxis(device, kernel, input, split, output);

  Shape rest;
  for (size_t axis = 0; axis < shape.rank(); ++axis)
    rest.push_back(axis == longest ? 1 : shape[axis]);
  Tensor partial = device.cache().Allocate(input.type(), rest);
  ReduceAxis(device, kernel, input, split, partial);
  Reduce(device, kernel, partial, reduced, output);
}

void Dot(Device& device, const Tensor& a, const Tensor& b, Tensor& output) {
  const auto kernel = device.kernels().reduce.dot[TypeIndex(a.type())];
  const size_t size = ElementSize(a.type());
  const auto length = static_cast<size_t>(a.shape().back());
  void* results = output.mutable_data();
  device.ParallelFor(output.size(), length + 1, [&](size_t begin, size_t end) {
    const size_t offset = begin * length * size;
    kernel({AddBytes(a.data(), offset), end - begin, length, length}, AddBytes(b.data(), offset),
           AddBytes(results, begin * size));
  });
}

void Softmax(Device& device, const SoftmaxKernel& kernel, const Tensor& input,
             const AxisSplit& split, Tensor& output) {
  if (input.size() == 0) return;
  constexpr size_t kWork = 3;
  void* results = output.mutable_data();
  const size_t size = ElementSize(input.type());
  ForEachMatrix(
      device, input, split, kWork,
      [&](const MatrixView& matrix, size_t row) {
        kernel.each_row(matrix, AddBytes(results, row * split.length * size));
      },
      [&](const MatrixView& matrix, size_t outer, size_t column) {
        kernel.each_column(matrix,
                           AddBytes(results, (outer * split.length * split.inner + column) * size));
      });
}

}  // namespace lanewise
