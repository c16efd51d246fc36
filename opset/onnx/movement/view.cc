// Operators that give the same elements another shape. None copies.
#include "opset/operators.h"
#include "opset/schema/axes.h"

namespace lanewise {
namespace {

Shape ResolveReshape(const Shape& input, const IntList& wanted, bool zero_is_literal) {
  const auto refuse = [&](std::string_view why) {
    FailArgument("cannot reshape ", input, " to ", wanted, ": ", why);
  };
  if (wanted.size() > kMaxRank) refuse(Text("the rank is above the limit of ", kMaxRank));
  std::array<int64_t, kMaxRank> dims;
  std::optional<size_t> inferred;
  for (size_t axis = 0; axis < wanted.size(); ++axis) {
    dims[axis] = wanted[axis];
    if (dims[axis] < -1) refuse("a dimension is below -1");
    if (dims[axis] == -1) {
      if (inferred) refuse("only one dimension may be -1");
      inferred = axis;
      dims[axis] = 1;
    } else if (dims[axis] == 0 && !zero_is_literal) {
      if (axis >= input.rank()) refuse("a 0 has no dimension to copy");
      dims[axis] = input[axis];
    }
  }
  const std::span<const int64_t> resolved(dims.data(), wanted.size());
  if (inferred) {
    const int64_t known = Shape(resolved).element_count();
    if (known == 0) refuse("beside a 0, the -1 could be anything");
    dims[*inferred] = input.element_count() / known;
  }
  const Shape shape(resolved);
  if (shape.element_count() != input.element_count()) refuse("the number of elements differs");
  return shape;
}

}  // namespace

Kernel PrepareIdentity(NodeSetup&) {
  return {[](const KernelCall& call) { call.Forward(0, call.input(0)); }};
}

Kernel PrepareReshape(NodeSetup& node) {
  const bool zero_is_literal = node.opset() >= 14 && node.Flag("allowzero");
  const ListOperand wanted(node, "shape", 1, 5, ListOperand::Need::kRequired);
  return {[=](const KernelCall& call) {
    const Tensor& data = call.input(0);
    call.Forward(0, data.Reshaped(ResolveReshape(data.shape(), wanted(call), zero_is_literal)));
  }};
}

Kernel PrepareFlatten(NodeSetup& node) {
  return {[axis_attribute = node.Int("axis", 1)](const KernelCall& call) {
    const Shape& shape = call.input(0).shape();
    const size_t axis = std::cmp_equal(axis_attribute, shape.rank())
                            ? shape.rank()
                            : ResolveAxis(axis_attribute, shape.rank());
    call.Forward(
        0, call.input(0).Reshaped({shape.Product(0, axis), shape.Product(axis, shape.rank())}));
  }};
}

Kernel PrepareSqueeze(NodeSetup& node) {
  const ListOperand axes(node, "axes", 1, 13);
  return {[=](const KernelCall& call) {
    const Tensor& data = call.input(0);
    const AxisMask named = NamedAxes(axes(call), data.rank());
    Shape shape;
    for (size_t axis = 0; axis < data.rank(); ++axis) {
      const int64_t dim = data.shape()[axis];
      if (HasAxis(named, axis) && dim != 1)
        FailArgument("cannot squeeze axis ", axis, " of ", data.shape(), ": it is not 1");
      if (axes.present() ? !HasAxis(named, axis) : dim != 1) shape.push_back(dim);
    }
    call.Forward(0, data.Reshaped(shape));
  }};
}

Kernel PrepareUnsqueeze(NodeSetup& node) {
  const ListOperand axes(node, "axes", 1, 13, ListOperand::Need::kRequired);
  return {[=](const KernelCall& call) {
    const Tensor& data = call.input(0);
    const IntList list = axes(call);
    const size_t rank = data.rank() + list.size();
    const AxisMask inserted = ResolveAxes(list, rank);
    Shape shape;
    const int64_t* next = data.shape().begin();
    for (size_t axis = 0; axis < rank; ++axis)
      shape.push_back(HasAxis(inserted, axis) ? 1 : *next++);
    call.Forward(0, data.Reshaped(shape));
  }};
}

}  // namespace lanewise
