// Gaussian elimination. elimination_kernels.h defines it.
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/product/elimination.cc"
#include <hwy/foreach_target.h>

#include "kernels/product/elimination_kernels.h"
#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {
namespace {

// The row from `column` on whose element in that column is largest, or NaN.
template <typename T>
HWY_INLINE size_t PivotRow(const T* matrix, size_t order, size_t stride, size_t column) {
  size_t best = column;
  T largest = 0;
  for (size_t row = column; row < order; ++row) {
    const T magnitude = std::abs(matrix[row * stride + column]);
    if (std::isnan(magnitude)) return row;
    best = magnitude > largest ? row : best;
    largest = HWY_MAX(largest, magnitude);
  }
  return best;
}

template <typename T>
size_t Eliminate(const Elimination& elimination) {
  const ScalableTag<T> d;
  const auto [data, order, stride, first, last] = elimination;
  T* matrix = static_cast<T*>(data);
  size_t exchanges = 0;
  for (size_t column = first; column < last; ++column) {
    const size_t start = column - column % Lanes(d);
    T* top = matrix + column * stride;
    T* best = matrix + PivotRow(matrix, order, stride, column) * stride;
    const T pivot = best[column];
    exchanges += best != top ? 1 : 0;
    for (size_t i = start; i < order; i += Lanes(d)) {
      const auto displaced = LoadU(d, top + i);
      StoreU(LoadU(d, best + i), d, top + i);
      StoreU(displaced, d, best + i);
    }
    if (pivot == 0) continue;
    for (T* row = top + stride; row != matrix + order * stride; row += stride) {
      const auto factor = Set(d, row[column] / pivot);
      // Lanes up to the column are zeroed, or their rounding errors would dwindle into subnormals.
      const auto lead = NegMulAdd(factor, LoadU(d, top + start), LoadU(d, row + start));
      StoreU(IfThenZeroElse(FirstN(d, column + 1 - start), lead), d, row + start);
      for (size_t i = start + Lanes(d); i < order; i += Lanes(d))
        StoreU(NegMulAdd(factor, LoadU(d, top + i), LoadU(d, row + i)), d, row + i);
    }
  }
  return exchanges;
}

}  // namespace

constinit const EliminationKernels kEliminationKernels = {
    ForFloatTypes([]<typename T>() { return &Eliminate<T>; })};

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
