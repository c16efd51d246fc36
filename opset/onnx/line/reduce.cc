// Operators that combine elements along axes.

#include "opset/onnx/line/reducer.h"
#include "opset/operators.h"
#include "opset/schema/axes.h"

namespace lanewise {
namespace {

using Finish = Reducer::Finish;

// The axes and the shape of a Reduce operator's result.
class ReducedAxes {
 public:
  ReducedAxes(NodeSetup& node, int64_t input_since)
      : operand_(node, "axes", 1, input_since),
        keep_dims_(node.Flag("keepdims", true)),
        none_means_none_(node.opset() >= input_since && node.Flag("noop_with_empty_axes")) {}

  AxisMask operator()(const KernelCall& call) const {
    const size_t rank = call.input(0).rank();
    const IntList axes = operand_(call);
    return axes.empty() && !none_means_none_ ? AxesBelow(rank) : NamedAxes(axes, rank);
  }
  Shape ResultShape(const KernelCall& call, AxisMask axes) const {
    return ReducedShape(call.input(0).shape(), axes, keep_dims_);
  }

 private:
  ListOperand operand_;
  bool keep_dims_;
  bool none_means_none_;
};

Kernel PrepareReduce(NodeSetup& node, Reduction reduction, Finish finish = Finish::kNone,
                     int64_t axes_input_since = 18) {
  return {[reduced = ReducedAxes(node, axes_input_since),
           reducer = Reducer(node.kernels(), node.input_type(0), reduction, finish)](
              const KernelCall& call) {
    const Tensor& data = call.input(0);
    const AxisMask axes = reduced(call);
    reducer.Run(call.device(), data, axes,
                call.Output(0, data.type(), reduced.ResultShape(call, axes)));
  }};
}

Kernel PrepareGlobalPool(NodeSetup& node, Reduction reduction, Finish finish) {
  return {[channels_last = node.fusion().channels_last,
           reducer = Reducer(node.kernels(), node.input_type(0), reduction, finish)](
              const KernelCall& call) {
    const Tensor& data = call.input(0);
    if (data.rank() < 2) FailArgument("the input needs a batch and a channel axis, but is ", data);
    const AxisMask axes = channels_last ? AxesBelow(data.rank() - 1) & ~AxesBelow(1)
                                        : AxesBelow(data.rank()) & ~AxesBelow(2);
    reducer.Run(call.device(), data, axes,
                call.Output(0, data.type(), ReducedShape(data.shape(), axes, true)));
  }};
}

}  // namespace

Kernel PrepareReduceSum(NodeSetup& node) {
  return PrepareReduce(node, Reduction::kSum, Finish::kNone, 13);
}
Kernel PrepareReduceMax(NodeSetup& node) { return PrepareReduce(node, Reduction::kMax); }
Kernel PrepareReduceMin(NodeSetup& node) { return PrepareReduce(node, Reduction::kMin); }
Kernel PrepareReduceMean(NodeSetup& node) {
  return PrepareReduce(node, Reduction::kSum, Finish::kMean);
}
Kernel PrepareReduceProd(NodeSetup& node) { return PrepareReduce(node, Reduction::kProduct); }
Kernel PrepareReduceL1(NodeSetup& node) { return PrepareReduce(node, Reduction::kSumOfMagnitudes); }
Kernel PrepareReduceL2(NodeSetup& node) {
  return PrepareReduce(node, Reduction::kSumOfSquares, Finish::kSqrt);
}
Kernel PrepareReduceLogSum(NodeSetup& node) {
  return PrepareReduce(node, Reduction::kSum, Finish::kLog);
}
Kernel PrepareReduceSumSquare(NodeSetup& node) {
  return PrepareReduce(node, Reduction::kSumOfSquares);
}
Kernel PrepareGlobalAveragePool(NodeSetup& node) {
  return PrepareGlobalPool(node, Reduction::kSum, Finish::kMean);
}
Kernel PrepareGlobalMaxPool(NodeSetup& node) {
  return PrepareGlobalPool(node, Reduction::kMax, Finish::kNone);
}

// max + log(sum(e^(x - max))), where an infinite max counts as 0. The terms of the maxima, which
// are 1, are counted apart, so that the others still show when they are too small to change that
// sum.
Kernel PrepareReduceLogSumExp(NodeSetup& node) {
  using Value = TileBuilder::Value;
  const ElementType input_type = node.input_type(0);
  const ElementType type =
      kFloatTypes.contains(input_type) ? ComputeType(input_type) : ElementType::kFloat64;
  const auto zero_if_infinite = [&](TileBuilder& builder, Value max, Value value) {
    return builder.Apply("Where",
                         {builder.Apply("IsInf", {max}, {1, 1}), builder.Constant(0, type), value});
  };

  TileBuilder before(node.kernels());
  const Value x = before.Input(type);
  const Value x_max = before.Input(type);
  const Value shifted = before.Apply("Sub", {x, zero_if_infinite(before, x_max, x_max)});
  const Value is_max = before.Apply("Equal", {shifted, before.Constant(0, type)});
  const std::array terms_and_maxima = {
      before.Apply("Where", {is_max, before.Constant(0, type), before.Apply("Exp", {shifted})}),
      before.Cast(is_max, type)};

  TileBuilder after(node.kernels());
  const Value rest = after.Input(type);
  const Value count = after.Input(type);
  const Value max = after.Input(type);
  const Value total = after.Apply("Add", {rest, count});
  // log(total + lost) is log(total) + lost / total, for the little that the addition rounded away.
  const Value lost = after.Apply("Sub", {rest, after.Apply("Sub", {total, count})});
  const Value logarithm =
      after.Apply("Add", {after.Apply("Log", {total}),
                          zero_if_infinite(after, max, after.Apply("Div", {lost, total}))});

  return {[reduced = ReducedAxes(node, 18), precision = Precision(node, type),
           find_max = Reducer(node.kernels(), type, Reduction::kMax),
           sum = Reducer(node.kernels(), type, Reduction::kSum),
           exponentiate = before.Finish(terms_and_maxima),
           finish = after.Finish(after.Apply(
               "Add", {logarithm, zero_if_infinite(after, max, max)}))](const KernelCall& call) {
    Device& device = call.device();
    const AxisMask axes = reduced(call);
    precision.Run(call, reduced.ResultShape(call, axes), [&](const Tensor& data, Tensor& result) {
      const Tensor maxima = find_max(device, data, axes);
      Tensor terms = device.cache().Allocate(data.type(), data.shape());
      Tensor marks = device.cache().Allocate(data.type(), data.shape());
      RunTileProgram(device, exponentiate, std::array{&data, &maxima}, std::array{&terms, &marks});
      const Tensor totals = sum(device, terms, axes);
      const Tensor counts = sum(device, marks, axes);
      Tensor kept = result.Reshaped(maxima.shape());
      RunTileProgram(device, finish, {&totals, &counts, &maxima}, kept);
    });
  }};
}

}  // namespace lanewise
