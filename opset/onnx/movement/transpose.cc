// Transpose.
#include "dispatch/movement/copy.h"
#include "opset/schema/axes.h"
#include "opset/schema/definition.h"
#include "opset/schema/unpacking.h"

namespace lanewise {
namespace {

class TransposeShape {
 public:
  explicit TransposeShape(NodeSetup& node) : order_(node, "perm", 1, INT64_MAX) {}

  // The axis of the input that becomes that axis of the result.
  size_t SourceOf(const ShapeCall& call, size_t axis, size_t rank) const {
    return order_.present() ? ResolveAxis(order(call)[axis], rank) : rank - 1 - axis;
  }

  PartialShape operator()(const ShapeCall& call) const {
    const Dims input = call.dims(0);
    const size_t rank = input.rank();
    if (order_.present() &&
        (order(call).size() != rank || ResolveAxes(order(call), rank) != AxesBelow(rank)))
      FailArgument("the perm ", order(call), " does not permute the axes of ", input);
    Dims result;
    for (size_t axis = 0; axis < rank; ++axis) result.push_back(input[SourceOf(call, axis, rank)]);
    return result;
  }

 private:
  IntList order(const ShapeCall& call) const { return order_(call).value_or(IntList()); }

  ListOperand order_;
};

Routine PrepareTranspose(NodeSetup& node) {
  return WithPackedTypes(node, {[rule = TransposeShape(node)](const RoutineCall& call) {
                           const Tensor& data = call.input(0);
                           const size_t rank = data.rank();
                           const Shape shape = ShapeOf(rule(call));
                           const Strides dense = DenseStrides(data.shape());
                           Strides strides{};
                           for (size_t axis = 0; axis < rank; ++axis)
                             strides[axis] = dense[rule.SourceOf(call, axis, rank)];
                           // Moving axes of size 1 moves no element.
                           int64_t expected = 1;
                           bool in_order = true;
                           for (size_t axis = rank; axis-- > 0; expected *= shape[axis])
                             in_order &= shape[axis] == 1 || strides[axis] == expected;
                           if (in_order) return call.Forward(0, data.Reshaped(shape));
                           CopyView(call.device(), data.data(), strides,
                                    call.Output(0, data.type(), shape));
                         }});
}

}  // namespace

OperatorList TransposeOperators() {
  return {
      {{"Transpose", kStorableTypes, relations::kUnarySameElement},
       kPureMove,
       Infer<TransposeShape>,
       PrepareTranspose},
  };
}

}  // namespace lanewise
