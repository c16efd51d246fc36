#include "opset/schema/shape_rules.h"

namespace lanewise {

void RefuseProduct(const Dims& a, const Dims& b, std::string_view why) {
  FailArgument("cannot multiply the shapes ", a, " and ", b, ": ", why);
}

Dims MatMulDims(const Dims& a, const Dims& b) {
  if (a.rank() == 0 || b.rank() == 0) RefuseProduct(a, b, "neither may be a scalar");
  if (Differ(a.back(), b[b.rank() > 1 ? b.rank() - 2 : 0]))
    RefuseProduct(a, b, "the inner dimensions differ");
  const auto batch_of = [](const Dims& dims) {
    return dims.first(std::max<size_t>(dims.rank(), 2) - 2);
  };
  Dims result = batch_of(a);
  try {
    if (b.rank() > 2) result = BroadcastDims(result, batch_of(b));
  } catch (const Error&) {
    RefuseProduct(a, b, "the batch dimensions do not broadcast");
  }
  if (a.rank() > 1) result.push_back(a[a.rank() - 2]);
  if (b.rank() > 1) result.push_back(b.back());
  return result;
}

Dims ReducedDims(const Dims& dims, AxisMask axes, bool keep_dims) {
  Dims reduced;
  for (size_t axis = 0; axis < dims.rank(); ++axis) {
    if (!HasAxis(axes, axis) || keep_dims) reduced.push_back(HasAxis(axes, axis) ? 1 : dims[axis]);
  }
  return reduced;
}

Dims UnifiedDims(const Dims& a, const Dims& b) {
  if (!MayEqual(a, b)) FailArgument("the shapes ", a, " and ", b, " must be the same");
  Dims unified;
  for (size_t axis = 0; axis < a.rank(); ++axis) unified.push_back(BetterKnown(a[axis], b[axis]));
  return unified;
}

}  // namespace lanewise
