// Det: the product of the pivots of an LU decomposition.
#include <algorithm>
#include <cmath>

#include "dispatch/elementwise/conversion.h"
#include "dispatch/interruption.h"
#include "dispatch/scratch.h"
#include "kernels/product/elimination_kernels.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

Dims DeterminantShape(const ShapeCall& call) {
  const Dims dims = call.dims(0);
  if (dims.rank() < 2 || Differ(dims.back(), dims[dims.rank() - 2]))
    FailArgument("the input ", dims, " must end in two equal dimensions");
  return dims.first(dims.rank() - 2);
}

// The exponents are summed apart, so that only the whole product can overflow or underflow.
template <typename T>
double ProductOfDiagonal(const T* matrix, size_t order, size_t stride) {
  double product = 1;
  int64_t exponent = 0;
  const auto split_off = [&](double x) {
    if (std::abs(x) < 0x1p400 && std::abs(x) > 0x1p-400) return x;
    int part = 0;
    x = std::frexp(x, &part);
    exponent += part;
    return x;
  };
  for (size_t i = 0; i < order; ++i)
    product = split_off(product * split_off(matrix[i * stride + i]));
  return exponent == 0
             ? product
             : std::ldexp(product, static_cast<int>(std::clamp<int64_t>(exponent, -4000, 4000)));
}

template <typename T>
void FindDeterminants(Device& device, const Tensor& matrices, std::span<double> results) {
  const auto order = static_cast<size_t>(matrices.shape().back());
  const size_t stride = RoundUp(order, device.kernels().matmul[TypeIndex(matrices.type())].lanes());
  const auto eliminate = device.kernels().elimination.eliminate[TypeIndex(matrices.type())];
  const size_t column_work = 50 + order * (stride + 50);
  const size_t columns_at_once = DivideUp(Device::kSliceWork, column_work);
  device.ParallelFor(results.size(), (order + 1) * column_work / 2, [&](size_t begin, size_t end) {
    Scratch scratch(device);
    auto* matrix = static_cast<T*>(scratch.Reserve(matrices.type(), order * stride));
    std::fill_n(matrix, order * stride, 0);
    for (size_t i = begin; i < end; ++i) {
      const T* given = matrices.values<T>().data() + i * order * order;
      device.kernels().movement.copy_runs({given, static_cast<ptrdiff_t>(order * sizeof(T)), matrix,
                                           static_cast<ptrdiff_t>(stride * sizeof(T)), order,
                                           order * sizeof(T)});
      size_t exchanges = 0;
      for (size_t column = 0; column < order; column += columns_at_once) {
        if (column != 0) CheckInterruption();
        exchanges +=
            eliminate({matrix, order, stride, column, std::min(column + columns_at_once, order)});
      }
      results[i] = (exchanges % 2 == 0 ? 1 : -1) * ProductOfDiagonal(matrix, order, stride);
    }
  });
}

Routine PrepareDeterminant(NodeSetup& node) {
  return {[round = Converter(node.kernels(), ElementType::kFloat64, node.input_type(0))](
              const RoutineCall& call) {
    Device& device = call.device();
    const ElementType type = call.input(0).type();
    const Tensor matrices = ConvertedTo(device, call.input(0), ComputeType(type));
    round.Into(device, call.Output(0, type, DeterminantShape(call)), [&](Tensor& results) {
      const std::span values = results.mutable_values<double>();
      if (matrices.size() == 0)
        return ForEachWithChecks(values.size(), [&](size_t i) { values[i] = 1; });
      (type == ElementType::kFloat64 ? FindDeterminants<double>
                                     : FindDeterminants<float>)(device, matrices, values);
    });
  }};
}

}  // namespace

OperatorList DeterminantOperators() {
  return {
      {{"Det", kFloatTypes, relations::kOneElementType},
       kPure,
       Infer<DeterminantShape>,
       PrepareDeterminant},
  };
}

}  // namespace lanewise
