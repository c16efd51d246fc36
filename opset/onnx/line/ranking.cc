// Operators that find the largest or smallest elements along an axis.
#include <cstring>

#include "dispatch/line/top_k.h"
#include "dispatch/movement/copy.h"
#include "opset/onnx/line/reducer.h"
#include "opset/operators.h"
#include "opset/schema/axes.h"

namespace lanewise {
namespace {

Kernel PrepareArgExtreme(NodeSetup& node, Reduction extreme) {
  const int64_t axis_attribute = node.Int("axis", 0);
  const bool keep_dims = node.Flag("keepdims", true);
  const bool last = node.opset() >= 12 && node.Flag("select_last_index");
  const Converter widen(node.kernels(), node.input_type(0), AtLeast32Bits(node.input_type(0)));
  return {[=](const KernelCall& call) {
    const Tensor& data = call.input(0);
    const size_t axis = ResolveAxis(axis_attribute, data.rank());
    const Shape shape = ReducedShape(data.shape(), AxisMask{1} << axis, keep_dims);
    if (data.size() == 0 && shape.element_count() != 0)
      FailArgument("axis ", axis, " of ", data.shape(), " is empty, so no element is its extreme");
    Tensor scratch;
    LocateExtremes(call.device(), extreme, last, widen(call.device(), data, scratch),
                   AxisSplit::Of(data.shape(), axis, axis + 1),
                   call.Output(0, ElementType::kInt64, shape).mutable_values<int64_t>().data());
  }};
}

// Fills `output` from `source`, seen as [outer, rows, columns], with the last two exchanged.
void SwapInnerAxes(Device& device, const Tensor& source, size_t rows, size_t columns,
                   Tensor& output) {
  const auto down = static_cast<int64_t>(rows);
  const auto across = static_cast<int64_t>(columns);
  CopyNest(ElementSize(source.type()))
      .Axis(source.shape().element_count() / (down * across), down * across, down * across)
      .Axis(across, 1, down)
      .Axis(down, across, 1)
      .Run(device, source.data(), output.mutable_data());
}

void FindTopKAlong(Device& device, const Tensor& data, const AxisSplit& split, size_t k,
                   bool largest, Tensor& indices) {
  if (split.inner == 1)
    return FindTopK(device, data, split.length, k, largest,
                    indices.mutable_values<int64_t>().data());
  Tensor rows = device.cache().Allocate(data.type(), data.shape());
  Tensor found = device.cache().Allocate(indices.type(), indices.shape());
  SwapInnerAxes(device, data, split.length, split.inner, rows);
  FindTopK(device, rows, split.length, k, largest, found.mutable_values<int64_t>().data());
  SwapInnerAxes(device, found, split.inner, k, indices);
}

}  // namespace

Kernel PrepareArgMax(NodeSetup& node) { return PrepareArgExtreme(node, Reduction::kMax); }
Kernel PrepareArgMin(NodeSetup& node) { return PrepareArgExtreme(node, Reduction::kMin); }

Kernel PrepareTopK(NodeSetup& node) {
  const int64_t axis_attribute = node.Int("axis", -1);
  const bool k_is_input = node.opset() >= 10;
  if (k_is_input != node.has_input(1))
    FailModel("'k' is an input from opset 10, and an attribute before");
  const int64_t k_attribute = k_is_input ? 0 : node.Require<int64_t>("k");
  const bool largest = node.opset() < 11 || node.Flag("largest", true);
  // Sorted is one of the orders that unsorted allows.
  if (node.opset() >= 11) node.Ignore("sorted");
  const Converter widen(node.kernels(), node.input_type(0), AtLeast32Bits(node.input_type(0)));
  return {[=](const KernelCall& call) {
    const Tensor& data = call.input(0);
    const size_t axis = ResolveAxis(axis_attribute, data.rank());
    const int64_t k = k_is_input ? SoleInteger(call.input(1), "K") : k_attribute;
    if (k < 0 || k > data.shape()[axis])
      FailArgument("K is ", k, ", but axis ", axis, " of ", data.shape(), " has ",
                   data.shape()[axis], " elements");
    const Shape shape = WithDim(data.shape(), axis, k);
    Tensor& values = call.Output(0, data.type(), shape);
    Tensor& indices = call.Output(1, ElementType::kInt64, shape);
    if (values.size() == 0) return;
    const AxisSplit split = AxisSplit::Of(data.shape(), axis, axis + 1);
    Tensor scratch;
    FindTopKAlong(call.device(), widen(call.device(), data, scratch), split, static_cast<size_t>(k),
                  largest, indices);
    const int64_t* positions = indices.values<int64_t>().data();
    WithKnownSize(ElementSize(data.type()), [&, to = values.mutable_data()](auto size) {
      for (size_t row = 0, i = 0; row < split.outer * static_cast<size_t>(k); ++row) {
        const size_t first = row / static_cast<size_t>(k) * split.length;
        for (size_t column = 0; column < split.inner; ++column, ++i) {
          std::memcpy(
              AddBytes(to, i * size),
              AddBytes(data.data(),
                       ((first + static_cast<size_t>(positions[i])) * split.inner + column) * size),
              size);
        }
      }
    });
  }};
}

}  // namespace lanewise
