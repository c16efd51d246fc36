// Operators that combine elements along axes.
#include "opset/onnx/line/reducer.h"
#include "opset/onnx/window/lp_norm.h"
#include "opset/schema/axes.h"
#include "opset/schema/definition.h"
#include "opset/schema/image_layout.h"
#include "opset/schema/shape_rules.h"

namespace lanewise {
namespace {

using Finish = Reducer::Finish;

// `kInputSince` is the opset in which the operator's axes became an input.
template <int64_t kInputSince>
class ReduceShape {
 public:
  explicit ReduceShape(NodeSetup& node)
      : axes_(node, "axes", 1, kInputSince),
        keep_dims_(node.Flag("keepdims", true)),
        empty_means_none_(node.opset() >= kInputSince && node.Flag("noop_with_empty_axes")) {}

  // The axes that are reduced. Absent if they are not known yet.
  std::optional<AxisMask> Axes(const ShapeCall& call) const {
    const size_t rank = call.dims(0).rank();
    const std::optional<IntList> axes = axes_(call);
    if (!axes) return std::nullopt;
    return axes->empty() && !empty_means_none_ ? AxesBelow(rank) : NamedAxes(*axes, rank);
  }

  PartialShape operator()(const ShapeCall& call) const {
    const Dims input = call.dims(0);
    if (const std::optional<AxisMask> axes = Axes(call))
      return ReducedDims(input, *axes, keep_dims_);
    return keep_dims_ ? UnknownDims(static_cast<int64_t>(input.rank())) : std::nullopt;
  }

 private:
  ListOperand axes_;
  bool keep_dims_;
  bool empty_means_none_;
};

template <int64_t kInputSince>
Routine PrepareReduce(NodeSetup& node, Reduction reduction, Finish finish) {
  return {.run =
              [rule = ReduceShape<kInputSince>(node),
               reducer = Reducer(node.kernels(), node.input_type(0), reduction, finish)](
                  const RoutineCall& call) {
                const Tensor& data = call.input(0);
                reducer.RunOnView(call.device(), data, call.input_strides(0),
                                  rule.Axes(call).value_or(0),
                                  call.Output(0, data.type(), rule(call)));
              },
          .strided = Input(0)};
}

template <Reduction kReduction, Finish kFinish = Finish::kNone, int64_t kInputSince = 18>
constexpr OperatorDefinition DefineReduce(std::string_view name, TypeSet types = kWideTypes) {
  return {{name, types, relations::kReduceAxis, kOneOrTwo},
          kPure.ShapedBy(Input(1)),
          Infer<ReduceShape<kInputSince>>,
          [](NodeSetup& node) { return PrepareReduce<kInputSince>(node, kReduction, kFinish); }};
}

PartialShape GlobalPoolShape(const ShapeCall& call) {
  const Dims input = call.dims(0);
  if (input.rank() < 2)
    FailArgument("the input needs a batch and a channel axis, but has the shape ", input);
  return ReducedDims(input, ~AxesBelow(2), true);
}

// `reduce` takes the arguments of Reducer::Run.
Routine GlobalPoolRoutine(NodeSetup& node,
                          std::function<void(Device&, const Tensor&, AxisMask, Tensor&)> reduce) {
  return {[layout = ImageLayout(node), reduce = std::move(reduce)](const RoutineCall& call) {
    const Tensor& data = call.input(0);
    Tensor& output =
        call.Output(0, data.type(), layout.Stored(GlobalPoolShape(layout.InModelOrder(call))));
    const AxisMask kept = 1 | AxisMask{1} << layout.StoredAxis(1, data.rank());
    if (output.size() != 0) reduce(call.device(), data, AxesBelow(data.rank()) & ~kept, output);
  }};
}

template <Reduction kReduction, Finish kFinish>
Routine PrepareGlobalPool(NodeSetup& node) {
  return GlobalPoolRoutine(
      node, std::bind_front(&Reducer::Run,
                            Reducer(node.kernels(), node.input_type(0), kReduction, kFinish)));
}

Routine PrepareGlobalLpPool(NodeSetup& node) {
  const LpNorm norm(node);
  if (norm.p() == 1) return PrepareGlobalPool<Reduction::kSumOfMagnitudes, Finish::kNone>(node);
  if (norm.p() == 2) return PrepareGlobalPool<Reduction::kSumOfSquares, Finish::kSqrt>(node);
  return GlobalPoolRoutine(
      node, [norm](Device& device, const Tensor& data, AxisMask axes, Tensor& output) {
        norm.Run(device, data, output, [&](const Tensor& powers, Tensor& sums) {
          Reduce(device, Reduction::kSum, powers, axes, sums);
        });
      });
}

// max + log(sum(e^(x - max))), where an infinite max counts as 0. The terms of the maxima, which
// are 1, are counted apart, so that the others still show when they are too small to change that
// sum.
Routine PrepareReduceLogSumExp(NodeSetup& node) {
  const ElementType input_type = node.input_type(0);
  const ElementType type =
      kFloatTypes.contains(input_type) ? ComputeType(input_type) : ElementType::kFloat64;
  const auto zero_if_infinite = [&](ProgramBuilder& builder, auto max, auto value) {
    return builder.Apply("Where",
                         {builder.Apply("IsInf", {max}, {1, 1}), builder.Constant(0, type), value});
  };

  ProgramBuilder before(node.kernels());
  const auto x = before.Cast(before.Input(input_type), type);
  const auto x_max = before.Input(type);
  const auto shifted = before.Apply("Sub", {x, zero_if_infinite(before, x_max, x_max)});
  const auto is_max = before.Apply("Equal", {shifted, before.Constant(0, type)});
  const std::array terms_and_maxima = {
      before.Apply("Where", {is_max, before.Constant(0, type), before.Apply("Exp", {shifted})}),
      before.Cast(is_max, type)};

  ProgramBuilder after(node.kernels());
  const auto rest = after.Input(type);
  const auto count = after.Input(type);
  const auto max = after.Input(type);
  const auto total = after.Apply("Add", {rest, count});
  // log(total + lost) is log(total) + lost / total, for the little that the addition rounded away.
  const auto lost = after.Apply("Sub", {rest, after.Apply("Sub", {total, count})});
  const auto logarithm =
      after.Apply("Add", {after.Apply("Log", {total}),
                          zero_if_infinite(after, max, after.Apply("Div", {lost, total}))});

  return {[rule = ReduceShape<18>(node), type,
           find_max = Reducer(node.kernels(), ComputeType(input_type), Reduction::kMax,
                              Finish::kNone, type),
           sum = Reducer(node.kernels(), type, Reduction::kSum),
           exponentiate = before.Finish(terms_and_maxima),
           finish = after.Finish(after.Cast(
               after.Apply("Add", {logarithm, zero_if_infinite(after, max, max)}), input_type))](
              const RoutineCall& call) {
    Device& device = call.device();
    const Tensor& data = call.input(0);
    Tensor& result = call.Output(0, data.type(), rule(call));
    if (result.size() == 0) return;
    const AxisMask axes = rule.Axes(call).value_or(0);
    const Tensor maxima = find_max(device, data, axes);
    Tensor terms = device.cache().Allocate(type, data.shape());
    Tensor marks = device.cache().Allocate(type, data.shape());
    RunProgram(device, exponentiate, std::array{&data, &maxima}, std::array{&terms, &marks});
    const Tensor totals = sum(device, terms, axes);
    const Tensor counts = sum(device, marks, axes);
    Tensor kept = result.Reshaped(maxima.shape());
    RunProgram(device, finish, {&totals, &counts, &maxima}, kept);
  }};
}

}  // namespace

OperatorList ReduceOperators() {
  return {
      DefineReduce<Reduction::kSum, Finish::kNone, 13>("ReduceSum"),
      DefineReduce<Reduction::kSum, Finish::kMean>("ReduceMean"),
      DefineReduce<Reduction::kMax>("ReduceMax", kWideTypes | kByteTypes | kBoolType),
      DefineReduce<Reduction::kMin>("ReduceMin", kWideTypes | kByteTypes | kBoolType),
      DefineReduce<Reduction::kProduct>("ReduceProd"),
      DefineReduce<Reduction::kSumOfMagnitudes>("ReduceL1"),
      DefineReduce<Reduction::kSumOfSquares, Finish::kSqrt>("ReduceL2"),
      DefineReduce<Reduction::kSum, Finish::kLog>("ReduceLogSum"),
      DefineReduce<Reduction::kSumOfSquares>("ReduceSumSquare"),
      {{"ReduceLogSumExp", kWideTypes, relations::kReduceAxis, kOneOrTwo},
       kPure.ShapedBy(Input(1)),
       Infer<ReduceShape<18>>,
       PrepareReduceLogSumExp},
      {{"GlobalAveragePool", kFloatTypes, relations::kOneElementType},
       kPure.OnImages(),
       Infer<GlobalPoolShape>,
       PrepareGlobalPool<Reduction::kSum, Finish::kMean>},
      {{"GlobalLpPool", kFloatTypes, relations::kOneElementType},
       kPure.OnImages(),
       Infer<GlobalPoolShape>,
       PrepareGlobalLpPool},
      {{"GlobalMaxPool", kFloatTypes, relations::kOneElementType},
       kPure.OnImages(),
       Infer<GlobalPoolShape>,
       PrepareGlobalPool<Reduction::kMax, Finish::kNone>},
  };
}

}  // namespace lanewise
