// Operators that combine elements along axes.
#include "dispatch/elementwise.h"
#include "dispatch/reduce.h"
#include "opset/axes.h"
#include "opset/operators.h"

namespace lanewise {
namespace {

using enum ElementType;

// Widens if need be, reduces, divides for a mean, and narrows again.
class Reducer {
 public:
  enum class Finish { kNone, kMean };

  Reducer(const NodeSetup& node, Reduction reduction, Finish finish = Finish::kNone)
      : type_(node.input_type(0)),
        total_type_(TotalType(type_, finish)),
        kernel_(node.kernels()
                    .reduce.by_reduction[static_cast<size_t>(reduction)][TypeIndex(total_type_)]),
        widen_(node.kernels(), type_, total_type_),
        is_mean_(finish == Finish::kMean) {
    if (!is_mean_ && total_type_ == type_) return;
    TileBuilder builder(node.kernels());
    TileBuilder::Value total = builder.Input(total_type_);
    const TileBuilder::Value count = builder.Input(kInt64);
    if (is_mean_) total = builder.Apply("Div", {total, builder.Cast(count, total_type_)});
    finish_ = builder.Finish(builder.Cast(total, type_));
  }

  void operator()(const KernelCall& call, AxisMask axes, bool keep_dims) const {
    const Tensor& data = call.input(0);
    Shape shape;
    int64_t count = 1;
    for (size_t axis = 0; axis < data.rank(); ++axis) {
      if (HasAxis(axes, axis)) count *= data.shape()[axis];
      if (!HasAxis(axes, axis) || keep_dims)
        shape.push_back(HasAxis(axes, axis) ? 1 : data.shape()[axis]);
    }
    if (is_mean_ && count == 0 && shape.element_count() != 0 && kIntegerTypes.contains(type_)) {
      FailArgument("the mean of no integers is undefined: the input is ", data);
    }
    Device& device = call.device();
    Tensor& output = call.Output(0, type_, shape);
    Tensor scratch;
    const Tensor& terms = widen_(device, data, scratch);
    if (!finish_) return Reduce(device, kernel_, terms, axes, output);
    Tensor totals = device.cache().Allocate(total_type_, shape);
    Reduce(device, kernel_, terms, axes, totals);
    const Tensor divisor = Tensor::Borrow({}, std::span(&count, 1));
    RunTileProgram(device, *finish_, {&totals, &divisor}, output);
  }

 private:
  // A mean fits its type even when the sum does not.
  static ElementType TotalType(ElementType type, Finish finish) {
    if (finish == Finish::kMean && (type == kInt32 || type == kUint32))
      return type == kInt32 ? kInt64 : kUint64;
    return type == kBool ? kUint8 : ComputeType(type);
  }

  ElementType type_;
  ElementType total_type_;
  ReduceKernel kernel_;
  Converter widen_;
  bool is_mean_;
  std::optional<TileProgram> finish_;
};

Kernel PrepareReduce(NodeSetup& node, int64_t axes_input_since, Reducer reducer) {
  const ListOperand axes_operand(node, "axes", 1, axes_input_since);
  const bool keep_dims = node.Flag("keepdims", true);
  const bool none_means_none =
      node.opset() >= axes_input_since && node.Flag("noop_with_empty_axes");
  return {[=, reducer = std::move(reducer)](const KernelCall& call) {
    const size_t rank = call.input(0).rank();
    const IntList axes = axes_operand(call);
    reducer(call, axes.empty() && !none_means_none ? AxesBelow(rank) : ResolveAxes(axes, rank),
            keep_dims);
  }};
}

}  // namespace

Kernel PrepareReduceSum(NodeSetup& node) {
  return PrepareReduce(node, 13, {node, Reduction::kSum});
}

Kernel PrepareReduceMax(NodeSetup& node) {
  return PrepareReduce(node, 18, {node, Reduction::kMax});
}

Kernel PrepareReduceMin(NodeSetup& node) {
  return PrepareReduce(node, 18, {node, Reduction::kMin});
}

Kernel PrepareReduceMean(NodeSetup& node) {
  return PrepareReduce(node, 18, {node, Reduction::kSum, Reducer::Finish::kMean});
}

Kernel PrepareGlobalAveragePool(NodeSetup& node) {
  return {[mean = Reducer(node, Reduction::kSum, Reducer::Finish::kMean)](const KernelCall& call) {
    const Tensor& data = call.input(0);
    if (data.rank() < 2) FailArgument("the input needs a batch and a channel axis, but is ", data);
    mean(call, AxesBelow(data.rank()) & ~AxesBelow(2), true);
  }};
}

Kernel PrepareSoftmax(NodeSetup& node) {
  // Before opset 13, all axes from `axis` on count as one.
  const bool flattens = node.opset() < 13;
  const int64_t axis_attribute = node.Int("axis", flattens ? 1 : -1);
  const ElementType type = node.input_type(0);
  const SoftmaxKernel kernel = node.kernels().softmax[TypeIndex(ComputeType(type))];
  const Converter widen(node.kernels(), type, ComputeType(type));
  const Converter narrow(node.kernels(), ComputeType(type), type);
  return {[=](const KernelCall& call) {
    const Tensor& data = call.input(0);
    const size_t axis = ResolveAxis(axis_attribute, data.rank());
    const AxisSplit split = AxisSplit::Of(data.shape(), axis, flattens ? data.rank() : axis + 1);
    Tensor scratch;
    narrow.Into(call.device(), call.Output(0, type, data.shape()), [&](Tensor& result) {
      Softmax(call.device(), kernel, widen(call.device(), data, scratch), split, result);
    });
  }};
}

}  // namespace lanewise
