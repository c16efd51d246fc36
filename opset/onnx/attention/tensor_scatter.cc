// TensorScatter, which writes new tokens into a cache of fixed length.
#include <algorithm>

#include "dispatch/interruption.h"
#include "dispatch/movement/copy.h"
#include "opset/onnx/attention/attention_node.h"
#include "opset/schema/axes.h"
#include "opset/schema/unpacking.h"

namespace lanewise {
namespace {

constexpr TypeRelation kTensorScatter[] = {
    {relations::kSameElementType, Input(0) | Input(1) | Output(0)},
    {relations::kSameElementType, Input(2), kInt64Type},
    {relations::kSameShape, Input(0) | Output(0)},
};

// Where that member of the batch starts to write `count` tokens, in a cache of `length`.
int64_t FirstPlace(const IntList& indices, size_t member, int64_t count, int64_t length,
                   bool is_circular) {
  const int64_t index = indices.empty() ? 0 : indices[member];
  if (index < 0 || (!is_circular && index > length - count))
    FailArgument("cannot write ", count, " tokens at the index ", index, " of a cache of ", length);
  return index % length;
}

Routine ScatterWholeBytes(NodeSetup& node) {
  return {[is_circular = node.Choice("mode", {"linear", "circular"}) == 1,
           axis_attribute = node.Int("axis", -2)](const RoutineCall& call) {
    const Shape& shape = call.input(0).shape();
    const Tensor& update = call.input(1);
    const size_t axis = ResolveAxis(axis_attribute, shape.rank());
    if (axis == 0) FailArgument("the axis may not be 0, which is that of the batch");
    RequireShape(call, 1, "update", Dims(shape).With(axis, kUnknownDim));
    RequireShape(call, 2, "write_indices", {shape[0]});
    const int64_t count = update.shape()[axis];
    const int64_t length = shape[axis];
    if (count > length)
      FailArgument("update is ", update, ", which is longer than the cache, ", shape);
    const IntList indices = call.has_input(2) ? IntList(call.input(2)) : IntList();
    // All are checked first, so that a cache that is updated in place is never left half written.
    for (size_t i = 0; i < indices.size() && update.size() != 0; ++i)
      FirstPlace(indices, i, count, length, is_circular);
    Tensor& cache = call.OutputFromInput();
    if (update.size() == 0) return;

    const int64_t outer = shape.Product(1, axis);
    const int64_t inner = shape.Product(axis + 1, shape.rank());
    const auto bytes = [&](int64_t tokens) {
      return static_cast<size_t>(tokens * inner) * ElementSize(update.type());
    };
    WorkMeter meter;
    for (int64_t member = 0; member < shape[0]; ++member) {
      const auto copy = [&](int64_t from, int64_t to, int64_t tokens) {
        CopyNest(ElementSize(update.type()))
            .Axis(outer, count * inner, length * inner)
            .Axis(tokens * inner, 1, 1)
            .Run(call.device(), AddBytes(update.data(), bytes(member * outer * count + from)),
                 AddBytes(cache.mutable_data(), bytes(member * outer * length + to)));
      };
      const int64_t first =
          FirstPlace(indices, static_cast<size_t>(member), count, length, is_circular);
      const int64_t unwrapped = std::min(count, length - first);
      copy(0, first, unwrapped);
      if (unwrapped != count) copy(unwrapped, 0, count - unwrapped);
      meter.Add(bytes(outer * count) + 1000);
    }
  }};
}

}  // namespace

OperatorList TensorScatterOperators() {
  return {
      {{"TensorScatter", kStorableTypes, kTensorScatter, {2, 3}},
       kPure.Updating(Input(0) | Output(0)),
       Infer<FirstInputShape>,
       [](NodeSetup& node) { return WithPackedTypes(node, ScatterWholeBytes(node)); }},
  };
}

}  // namespace lanewise
