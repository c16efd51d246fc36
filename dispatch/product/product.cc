#include "dispatch/product/product.h"

#include <algorithm>

#include "core/fail.h"

namespace lanewise {

ProductKernel ChooseProductKernel(const Device& device, ProductTypes types) {
  const ElementType type = ComputeType(types.c);
  const MatMulKernel& functions = device.kernels().matmul[TypeIndex(type)];
  if (types.b == kScaledType && type == ElementType::kFloat32 &&
      (types.a == kScaledType || ComputeType(types.a) == type))
    return {functions, {type, kScaledType, type}, &device.kernels().scaled};
  if (ComputeType(types.a) != type || ComputeType(types.b) != type || functions.multiply == nullptr)
    FailUnsupported("there is no product of ", types.a, " and ", types.b, " that gives ", types.c);
  return {functions, type};
}

bool ScalesProduct(const Device& device, ElementType type, size_t depth, size_t columns) {
  // Few columns cannot repay the conversion of A, and few depths that of the sums.
  return device.precision() == Precision::kFast && ComputeType(type) == ElementType::kFloat32 &&
         depth >= 24 && columns >= 24 && depth * columns >= 3072;
}

size_t ProductWork(ElementType type, size_t rows, size_t depth, size_t columns) {
  // A core multiplies and adds about 32 bytes in the time that Add takes for an element, and a
  // shorter row takes as long. Reading B costs as much as 14 more rows, and writing C 8 more
  // depths.
  const size_t row_bytes = std::max<size_t>(columns * ElementSize(ComputeType(type)), 32);
  const double work = static_cast<double>(rows + 14) * static_cast<double>(depth + 8) *
                      static_cast<double>(row_bytes) / 32;
  return static_cast<size_t>(std::min(work, 1e12));
}

}  // namespace lanewise
