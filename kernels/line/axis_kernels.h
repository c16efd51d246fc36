// The kernels that work along one axis: along each row of a matrix, or down each column.
#ifndef LANEWISE_KERNELS_LINE_AXIS_KERNELS_H_
#define LANEWISE_KERNELS_LINE_AXIS_KERNELS_H_

#include <cstddef>
#include <cstdint>

namespace lanewise {

// A row-major matrix. The stride counts elements.
struct MatrixView {
  const void* data;
  size_t rows;
  size_t columns;
  size_t stride;
};

template <typename... Arguments>
struct AxisKernel {
  void (*each_row)(const MatrixView& matrix, Arguments...);
  void (*each_column)(const MatrixView& matrix, Arguments...);
};

enum class Reduction : uint8_t { kSum, kMax, kMin, kProduct, kSumOfSquares, kSumOfMagnitudes };
inline constexpr size_t kReductionCount = 6;

// (results). Reducing nothing gives the identity. The order of additions follows from the length
// alone.
using ReduceKernel = AxisKernel<void*>;

// (targets, last, positions): where each row or column first or last holds its target, which it
// must. NaN matches NaN. A column has fewer than 2^32 elements.
using LocateKernel = AxisKernel<const void*, bool, int64_t*>;

struct LineOptions {
  // For normalisation. `scale` and `bias` have an element for each place along the axis, or are
  // null.
  bool subtracts_mean = false;
  double epsilon = 0;
  const void* scale = nullptr;
  const void* bias = nullptr;
  // For running sums.
  bool exclusive = false;
  bool reverse = false;
};

// (options, output): makes each row or column into another. The output is laid out like the input,
// and may be the input.
using LineKernel = AxisKernel<const LineOptions&, void*>;

// The position of the first of `count` elements that is beyond `*limit` (above it if `largest`,
// else below) or unordered with it, or else `count`.
using FindBeyondFn = size_t (*)(const void* data, size_t count, const void* limit, bool largest);

}  // namespace lanewise

#endif  // LANEWISE_KERNELS_LINE_AXIS_KERNELS_H_
