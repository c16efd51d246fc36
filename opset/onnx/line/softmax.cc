// Operators that make each line along an axis into another of the same length.
#include <cstring>
#include <span>

#include "dispatch/movement/copy.h"
#include "opset/onnx/line/reducer.h"
#include "opset/operators.h"
#include "opset/schema/axes.h"

namespace lanewise {
namespace {

// Softmax and its kin. Before opset 13, all axes from `axis` on count as one.
class SoftmaxAxis {
 public:
  explicit SoftmaxAxis(NodeSetup& node)
      : flattens_(node.opset() < 13), axis_(node.Int("axis", flattens_ ? 1 : -1)) {}

  AxisSplit operator()(const Shape& shape) const {
    const size_t axis = ResolveAxis(axis_, shape.rank());
    return AxisSplit::Of(shape, axis, flattens_ ? shape.rank() : axis + 1);
  }

 private:
  bool flattens_;
  int64_t axis_;
};

Kernel PrepareSoftmaxLike(NodeSetup& node, const ByType<LineKernel>& kernels) {
  return {
      [axis = SoftmaxAxis(node), precision = Precision(node), &kernels](const KernelCall& call) {
        const Shape& shape = call.input(0).shape();
        const AxisSplit split = axis(shape);
        precision.Run(call, shape, [&](const Tensor& data, Tensor& result) {
          MapLines(call.device(), kernels[TypeIndex(precision.type)], {}, data, split, result);
        });
      }};
}

}  // namespace

Kernel PrepareSoftmax(NodeSetup& node) {
  return PrepareSoftmaxLike(node, node.kernels().normalize.softmax);
}
Kernel PrepareLogSoftmax(NodeSetup& node) {
  return PrepareSoftmaxLike(node, node.kernels().normalize.log_softmax);
}

Kernel PrepareHardmax(NodeSetup& node) {
  const ElementType type = node.input_type(0);
  return {[axis = SoftmaxAxis(node), widen = Converter(node.kernels(), type, ComputeType(type)),
           one = ScalarTensor(node.device(), 1, type)](const KernelCall& call) {
    Device& device = call.device();
    const Tensor& data = call.input(0);
    const AxisSplit split = axis(data.shape());
    Tensor& output = call.Output(0, data.type(), data.shape());
    if (output.size() == 0) return;
    Tensor scratch;
    Tensor winners = device.cache().Allocate(ElementType::kInt64,
                                             {static_cast<int64_t>(split.outer * split.inner)});
    const std::span positions = winners.mutable_values<int64_t>();
    LocateExtremes(device, Reduction::kMax, false, widen(device, data, scratch), split,
                   positions.data());
    Fill(device, nullptr, output);
    for (size_t line = 0; line < positions.size(); ++line) {
      const size_t place =
          (line / split.inner * split.length + static_cast<size_t>(positions[line])) * split.inner +
          line % split.inner;
      std::memcpy(AddBytes(output.mutable_data(), place * one.byte_size()), one.data(),
                  one.byte_size());
    }
  }};
}

Kernel PrepareCumSum(NodeSetup& node) {
  const LineOptions options{.exclusive = node.Flag("exclusive"), .reverse = node.Flag("reverse")};
  return {[options, precision = Precision(node)](const KernelCall& call) {
    const Shape& shape = call.input(0).shape();
    const size_t axis = ResolveAxis(SoleInteger(call.input(1), "axis"), shape.rank());
    precision.Run(call, shape, [&](const Tensor& data, Tensor& result) {
      MapLines(call.device(), call.device().kernels().scan.running_sum[TypeIndex(precision.type)],
               options, data, AxisSplit::Of(shape, axis, axis + 1), result);
    });
  }};
}

// A line whose norm is 0 stays 0.
Kernel PrepareLpNormalization(NodeSetup& node) {
  const int64_t axis_attribute = node.Int("axis", -1);
  const int64_t p = node.Int("p", 2);
  if (p != 1 && p != 2) FailModel("the attribute 'p' is ", p, ", but must be 1 or 2");
  const ElementType type = ComputeType(node.input_type(0));
  TileBuilder builder(node.kernels());
  const TileBuilder::Value x = builder.Input(type);
  const TileBuilder::Value norm = builder.Input(type);
  const TileBuilder::Value zero = builder.Constant(0, type);
  return {[axis_attribute, precision = Precision(node),
           measure = p == 1 ? Reducer(node.kernels(), type, Reduction::kSumOfMagnitudes)
                            : Reducer(node.kernels(), type, Reduction::kSumOfSquares,
                                      Reducer::Finish::kSqrt),
           divide = builder.Finish(
               builder.Apply("Where", {builder.Apply("Equal", {norm, zero}), zero,
                                       builder.Apply("Div", {x, norm})}))](const KernelCall& call) {
    const size_t axis = ResolveAxis(axis_attribute, call.input(0).rank());
    precision.Run(call, call.input(0).shape(), [&](const Tensor& data, Tensor& result) {
      const Tensor norms = measure(call.device(), data, AxisMask{1} << axis);
      RunTileProgram(call.device(), divide, {&data, &norms}, result);
    });
  }};
}

}  // namespace lanewise
