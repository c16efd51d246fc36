// Operators that standardise their input, and then scale and shift it.
#include <algorithm>
#include <memory>
#include <utility>

#include "dispatch/movement/copy.h"
#include "opset/onnx/line/reducer.h"
#include "opset/schema/axes.h"
#include "opset/schema/definition.h"
#include "opset/schema/shape_rules.h"

namespace lanewise {
namespace {

constexpr TypeRelation kLayerNormalization[] = {
    {relations::kSameElementType, kAllInputs | Output(0)},
    {relations::kSameElementType,
     Output(1) | Output(2),
     {ElementType::kFloat32, ElementType::kBFloat16}},
    {relations::kTypeFromAttribute, Output(1) | Output(2), {ElementType::kFloat32}, "stash_type"},
    {relations::kSameShape, Input(0) | Output(0)},
};

constexpr TypeRelation kRmsNormalization[] = {
    {relations::kSameElementType, Input(0)},
    {relations::kSameElementType, Input(1) | Output(0)},
    {relations::kSameShape, Input(0) | Output(0)},
};

constexpr TypeRelation kSimplifiedNormalization[] = {
    {relations::kSameElementType, Input(0)},
    {relations::kSameElementType, Input(1) | Output(0)},
    {relations::kSameElementType, Output(1), {ElementType::kFloat32, ElementType::kFloat64}},
    {relations::kTypeFromAttribute, Output(1), {ElementType::kFloat32}, "stash_type"},
    {relations::kSameShape, Input(0) | Output(0)},
};

// Standardises lines, multiplies by input 1, and adds input 2 if there is one.
class Standardizer {
 public:
  Standardizer(NodeSetup& node, bool subtracts_mean)
      : compute_type_(node.output_type(0) == ElementType::kFloat64
                          ? ElementType::kFloat64
                          : ComputeType(node.input_type(0))),
        widen_(node.kernels(), node.input_type(1), compute_type_),
        options_{.subtracts_mean = subtracts_mean, .epsilon = node.Float("epsilon", 1e-5f)},
        has_bias_(node.has_input(2)) {}

  // Standardises over all axes from `axis` on. The scale and the bias are read in the shapes given
  // here, which broadcast to `data`.
  void Run(const RoutineCall& call, const Tensor& data, size_t axis, const Shape& scale_shape,
           const Shape& bias_shape, Tensor& output) const {
    if (output.size() == 0) return;
    Device& device = call.device();
    std::array<Tensor, 2> scratch;
    const Tensor& scale = widen_(device, call.input(1), scratch[0]);
    const Tensor& bias = has_bias_ ? widen_(device, call.input(2), scratch[1]) : scale;
    const AxisSplit split = AxisSplit::Of(data.shape(), axis, data.rank());
    const auto follows_lines = [&](const Shape& operand) {
      return std::cmp_equal(operand.element_count(), split.length) &&
             (VaryingAxes(operand, data.shape()) & AxesBelow(axis)) == 0;
    };
    if (follows_lines(scale_shape) && follows_lines(bias_shape)) {
      LineOptions options = options_;
      options.scale = scale.data();
      options.bias = has_bias_ ? bias.data() : nullptr;
      return MapLines(device, device.kernels().normalize.standardize, compute_type_, options, data,
                      split, output);
    }
    const Tensor shifts = bias.Reshaped(bias_shape);
    StandardizeAndScale(device, compute_type_, options_, data, axis, scale.Reshaped(scale_shape),
                        has_bias_ ? &shifts : nullptr, output);
  }

 private:
  ElementType compute_type_;
  Converter widen_;
  LineOptions options_;
  bool has_bias_;
};

// The further outputs, which only training reads: the mean, if one is subtracted, and then the
// inverse deviation.
class LayerStatistics {
 public:
  LayerStatistics(NodeSetup& node, bool subtracts_mean)
      : subtracts_mean_(subtracts_mean),
        type_(node.output_type(1)),
        wide_(ComputeType(node.input_type(0))),

        narrow_(node.kernels(), wide_, type_),
        mean_(node.kernels(), wide_, Reduction::kSum, Reducer::Finish::kMean),
        mean_square_(node.kernels(), wide_, Reduction::kSumOfSquares, Reducer::Finish::kMean) {
    const auto subtraction_from = [&](ElementType type) {
      ProgramBuilder builder(node.kernels());
      return builder.Finish(
          builder.Apply("Sub", {builder.Cast(builder.Input(type), wide_), builder.Input(wide_)}));
    };
    centre_ = subtraction_from(node.input_type(0));
    recentre_ = subtraction_from(wide_);
    ProgramBuilder invert(node.kernels());
    const ProgramBuilder::Value variance = invert.Apply(
        "Add", {invert.Input(wide_), invert.Constant(node.Float("epsilon", 1e-5f), wide_)});
    invert_ = invert.Finish(
        invert.Cast(invert.Apply("Reciprocal", {invert.Apply("Sqrt", {variance})}), type_));
  }

  void Run(const RoutineCall& call, AxisMask axes) const {
    Device& device = call.device();
    const Tensor& data = call.input(0);
    if (!subtracts_mean_) return InvertDeviations(call, 1, data, axes);
    const Tensor means = mean_(device, data, axes);
    Tensor narrowed;
    call.Forward(1, narrow_(device, means, narrowed));
    if (call.output_count() < 3) return;
    Tensor centred = device.cache().Allocate(wide_, data.shape());
    RunProgram(device, centre_, {&data, &means}, centred);
    // As in the kernel, the mean of the residuals corrects the rounding error of the first mean.
    const Tensor leftovers = mean_(device, centred, axes);
    RunProgram(device, recentre_, {&centred, &leftovers}, centred);
    InvertDeviations(call, 2, centred, axes);
  }

 private:
  void InvertDeviations(const RoutineCall& call, size_t output, const Tensor& centred,
                        AxisMask axes) const {
    const Tensor variances = mean_square_(call.device(), centred, axes);
    RunProgram(call.device(), invert_, {&variances}, call.Output(output, type_, variances.shape()));
  }

  bool subtracts_mean_;
  ElementType type_;
  ElementType wide_;

  Converter narrow_;
  Reducer mean_;
  Reducer mean_square_;
  ElementwiseProgram centre_;
  ElementwiseProgram recentre_;
  ElementwiseProgram invert_;
};

// For the normalisations of the last axes. The further outputs have one element for each line.
void InferTrailingNormalization(NodeSetup& node, const ShapeCall& call,
                                std::span<PartialShape> outputs) {
  const Dims input = call.dims(0);
  std::ranges::fill(
      outputs,
      ReducedDims(input, ~AxesBelow(ResolveAxis(node.Int("axis", -1), input.rank())), true));
  outputs[0] = input;
}

// Over all axes from `axis` on.
template <bool kSubtractsMean>
Routine PrepareTrailingNormalization(NodeSetup& node) {
  // stash_type asks for statistics in at least float32, which the 16-bit floats compute in anyway.
  node.Ignore("stash_type");
  return {[axis_attribute = node.Int("axis", -1), standardizer = Standardizer(node, kSubtractsMean),
           type = node.output_type(0), stretches = node.fusion().broadcasts_both_ways,
           statistics = node.output_count() > 1
                            ? std::make_shared<const LayerStatistics>(node, kSubtractsMean)
                            : nullptr](const RoutineCall& call) {
    const Shape& scale = call.input(1).shape();
    const Shape& bias = call.has_input(2) ? call.input(2).shape() : scale;
    const Tensor* data = &call.input(0);
    // A fused Mul may have stretched a line of one element to the scale's length. Stretching it
    // first gives the same result.
    Tensor stretched;
    if (stretches && data->rank() != 0 && !BroadcastsTo(scale, data->shape())) {
      call.device().cache().Allocate(stretched, data->type(),
                                     BroadcastShapes(data->shape(), scale));
      CopyView(call.device(), data->data(),
               View(data->shape()).StridesWithin(stretched.shape(), data->rank()), stretched);
      data = &stretched;
    }
    const Shape& shape = data->shape();
    const size_t axis = ResolveAxis(axis_attribute, shape.rank());
    for (const Shape* operand : {&scale, &bias}) {
      if (!BroadcastsTo(*operand, shape))
        FailArgument("the scale or bias ", *operand, " does not broadcast to the input's shape, ",
                     shape);
    }
    standardizer.Run(call, *data, axis, scale, bias, call.Output(0, type, shape));
    if (statistics) statistics->Run(call, AxesBelow(shape.rank()) & ~AxesBelow(axis));
  }};
}

// With no `group_count`, each channel is a group.
Routine PrepareGroups(NodeSetup& node, std::optional<int64_t> group_count, bool scales_groups) {
  return {[=, standardizer = Standardizer(node, true)](const RoutineCall& call) {
    const Shape& shape = call.input(0).shape();
    if (shape.rank() < 2)
      FailArgument("the input needs a batch and a channel axis, but is ", call.input(0));
    const int64_t groups = group_count.value_or(shape[1]);
    if (groups != 0 && shape[1] % groups != 0)
      FailArgument("cannot divide the channels of ", shape, " into ", groups, " groups");
    const int64_t members = groups == 0 ? 1 : shape[1] / groups;
    const Shape factors{groups, scales_groups ? 1 : members, 1};
    for (const Tensor* operand : call.inputs().subspan(1)) {
      if (operand->shape() != Shape{factors.element_count()})
        FailArgument("the scale and bias must be lists of ", factors.element_count(),
                     ", but one is ", *operand);
    }
    const Shape grouped{shape[0], groups, members, shape.Product(2, shape.rank())};
    Tensor output = call.Output(0, call.input(0).type(), shape).Reshaped(grouped);
    standardizer.Run(call, call.input(0).Reshaped(grouped), 2, factors, factors, output);
  }};
}

Routine PrepareInstanceNormalization(NodeSetup& node) {
  return PrepareGroups(node, std::nullopt, false);
}

Routine PrepareGroupNormalization(NodeSetup& node) {
  const int64_t groups = node.Require<int64_t>("num_groups");
  if (groups < 1) FailModel("the attribute 'num_groups' is ", groups, ", but must be positive");
  if (node.opset() >= 21) node.Ignore("stash_type");
  return PrepareGroups(node, groups, node.opset() < 21);
}

}  // namespace

OperatorList NormalizationOperators() {
  return {
      {{"LayerNormalization", kFloatTypes, kLayerNormalization, {2, 3}, {1, 3}},
       kPure.With(&Traits::optional_outputs),
       InferTrailingNormalization,
       PrepareTrailingNormalization<true>},
      {{"RMSNormalization", kFloatTypes, kRmsNormalization, {2}},
       kPure,
       InferTrailingNormalization,
       PrepareTrailingNormalization<false>},
      // ONNX Runtime's name for RMSNormalization, which its tools write in ONNX's own domain.
      {{"SimplifiedLayerNormalization", kFloatTypes, kSimplifiedNormalization, {2}, {1, 2}},
       kPure.With(&Traits::optional_outputs),
       InferTrailingNormalization,
       PrepareTrailingNormalization<false>},
      {{"InstanceNormalization", kFloatTypes, relations::kElementwise, {3}},
       kPure,
       Infer<FirstInputShape>,
       PrepareInstanceNormalization},
      {{"GroupNormalization", kFloatTypes, relations::kElementwise, {3}},
       kPure,
       Infer<FirstInputShape>,
       PrepareGroupNormalization},
  };
}

}  // namespace lanewise
