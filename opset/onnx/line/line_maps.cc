// Operators that make each line along an axis into another of the same length.
#include <cstring>

#include "dispatch/interruption.h"
#include "dispatch/movement/copy.h"
#include "opset/onnx/line/reducer.h"
#include "opset/schema/axes.h"
#include "opset/schema/definition.h"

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

// Applies one of the line kernels to the whole of input 0.
void MapInput(const RoutineCall& call, const ByType<LineKernel>& kernels,
              const LineOptions& options, const AxisSplit& split) {
  const Tensor& data = call.input(0);
  MapLines(call.device(), kernels, ComputeType(data.type()), options, data, split,
           call.OutputInPlace(data.type(), data.shape()));
}

template <ByType<LineKernel> NormalizeKernels::* kKernels>
Routine PrepareSoftmax(NodeSetup& node) {
  return {[axis = SoftmaxAxis(node),
           &kernels = node.kernels().normalize.*kKernels](const RoutineCall& call) {
    MapInput(call, kernels, {}, axis(call.input(0).shape()));
  }};
}

Routine PrepareHardmax(NodeSetup& node) {
  const ElementType type = node.input_type(0);
  return {[axis = SoftmaxAxis(node),
           one = ScalarTensor(node.device(), 1, type)](const RoutineCall& call) {
    Device& device = call.device();
    const Tensor& data = call.input(0);
    const AxisSplit split = axis(data.shape());
    Tensor& output = call.Output(0, data.type(), data.shape());
    if (output.size() == 0) return;

    Tensor winners = device.cache().Allocate(ElementType::kInt64,
                                             {static_cast<int64_t>(split.outer * split.inner)});
    const std::span positions = winners.mutable_values<int64_t>();
    LocateExtremes(device, Reduction::kMax, false, data, split, positions.data());
    Fill(device, nullptr, output);
    ForEachWithChecks(positions.size(), [&](size_t line) {
      const size_t place =
          (line / split.inner * split.length + static_cast<size_t>(positions[line])) * split.inner +
          line % split.inner;
      std::memcpy(AddBytes(output.mutable_data(), place * one.byte_size()), one.data(),
                  one.byte_size());
    });
  }};
}

template <ByType<LineKernel> ScanKernels::* kKernels>
Routine PrepareCumulative(NodeSetup& node) {
  const LineOptions options{.exclusive = node.Flag("exclusive"), .reverse = node.Flag("reverse")};
  return {[options](const RoutineCall& call) {
    const Shape& shape = call.input(0).shape();
    const size_t axis = ResolveAxis(SoleInteger(call.input(1), "axis"), shape.rank());
    MapInput(call, call.device().kernels().scan.*kKernels, options,
             AxisSplit::Of(shape, axis, axis + 1));
  }};
}

Routine PrepareLogCumSumExp(NodeSetup& node) {
  return {[given_axis = node.Int("axis", 0)](const RoutineCall& call) {
    const Tensor& data = call.input(0);
    const size_t axis = ResolveAxis(given_axis, data.rank());
    MapLines(call.device(), call.device().kernels().scan.running_log_sum_exp, ElementType::kFloat64,
             {}, data, AxisSplit::Of(data.shape(), axis, axis + 1),
             call.Output(0, data.type(), data.shape()));
  }};
}

// A line whose norm is 0 stays 0.
Routine PrepareLpNormalization(NodeSetup& node) {
  const int64_t p = node.Int("p", 2);
  if (p != 1 && p != 2) FailModel("the attribute 'p' is ", p, ", but must be 1 or 2");
  const ElementType type = node.input_type(0);
  const ElementType wide = ComputeType(type);
  ProgramBuilder builder(node.kernels());
  const ProgramBuilder::Value x = builder.Cast(builder.Input(type), wide);
  const ProgramBuilder::Value norm = builder.Input(wide);
  const ProgramBuilder::Value zero = builder.Constant(0, wide);
  const ProgramBuilder::Value quotient = builder.Apply(
      "Where", {builder.Apply("Equal", {norm, zero}), zero, builder.Apply("Div", {x, norm})});
  return {[axis_attribute = node.Int("axis", -1),
           divide = builder.Finish(builder.Cast(quotient, type)),
           measure = p == 1 ? Reducer(node.kernels(), wide, Reduction::kSumOfMagnitudes)
                            : Reducer(node.kernels(), wide, Reduction::kSumOfSquares,
                                      Reducer::Finish::kSqrt)](const RoutineCall& call) {
    const Tensor& data = call.input(0);
    const size_t axis = ResolveAxis(axis_attribute, data.rank());
    Tensor& output = call.Output(0, data.type(), data.shape());
    if (output.size() == 0) return;
    const Tensor norms = measure(call.device(), data, AxisMask{1} << axis);
    RunProgram(call.device(), divide, {&data, &norms}, output);
  }};
}

}  // namespace

OperatorList LineMapOperators() {
  return {
      {{"Softmax", kFloatTypes, relations::kElementwise},
       kPure,
       Infer<FirstInputShape>,
       PrepareSoftmax<&NormalizeKernels::softmax>},
      {{"LogSoftmax", kFloatTypes, relations::kElementwise},
       kPure,
       Infer<FirstInputShape>,
       PrepareSoftmax<&NormalizeKernels::log_softmax>},
      {{"Hardmax", kFloatTypes, relations::kElementwise},
       kPure,
       Infer<FirstInputShape>,
       PrepareHardmax},
      {{"LpNormalization", kFloatTypes, relations::kElementwise},
       kPure,
       Infer<FirstInputShape>,
       PrepareLpNormalization},
      {{"CumSum", kWideTypes, relations::kIndexed, {2}},
       kPure,
       Infer<FirstInputShape>,
       PrepareCumulative<&ScanKernels::running_sum>},
      {{"CumProd", kWideTypes, relations::kIndexed, {2}},
       kPure,
       Infer<FirstInputShape>,
       PrepareCumulative<&ScanKernels::running_product>},
      {{"LogCumSumExp", kFloatTypes, relations::kElementwise},
       kPure,
       Infer<FirstInputShape>,
       PrepareLogCumSumExp},
  };
}

}  // namespace lanewise
