// Operators that combine elements along axes.

#include "opset/axes.h"
#include "opset/operators.h"
#include "opset/reducer.h"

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
    return axes.empty() && !none_means_none_ ? AxesBelow(rank) : ResolveAxes(axes, rank);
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

// max + log(sum(e^(x - max))), where an infinite max counts as 0.
Kernel PrepareReduceLogSumExp(NodeSetup& node) {
  const ElementType input_type = node.input_type(0);
  const ElementType type =
      kFloatTypes.contains(input_type) ? ComputeType(input_type) : ElementType::kFloat64;
  const auto with_shift = [&](const auto& combine) {
    TileBuilder builder(node.kernels());
    const TileBuilder::Value x = builder.Input(type);
    const TileBuilder::Value max = builder.Input(type);
    const TileBuilder::Value shift = builder.Apply(
        "Where", {builder.Apply("IsInf", {max}, {1, 1}), builder.Constant(0, type), max});
    return builder.Finish(combine(builder, x, shift));
  };
  return {[reduced = ReducedAxes(node, 18), precision = Precision(node, type),
           find_max = Reducer(node.kernels(), type, Reduction::kMax),
           sum = Reducer(node.kernels(), type, Reduction::kSum),
           lower = with_shift([](TileBuilder& builder, auto x, auto shift) {
             return builder.Apply("Exp", {builder.Apply("Sub", {x, shift})});
           }),
           raise = with_shift([](TileBuilder& builder, auto x, auto shift) {
             return builder.Apply("Add", {builder.Apply("Log", {x}), shift});
           })](const KernelCall& call) {
    Device& device = call.device();
    const AxisMask axes = reduced(call);
    precision.Run(call, reduced.ResultShape(call, axes), [&](const Tensor& data, Tensor& result) {
      const Tensor max = find_max(device, data, axes);
      Tensor terms = device.cache().Allocate(data.type(), data.shape());
      RunTileProgram(device, lower, {&data, &max}, terms);
      const Tensor totals = sum(device, terms, axes);
      Tensor kept = result.Reshaped(max.shape());
      RunTileProgram(device, raise, {&totals, &max}, kept);
    });
  }};
}

}  // namespace lanewise
