// Operators that standardise their input, and then scale and shift it.
#include <array>
#include <memory>
#include <optional>
#include <span>

#include "dispatch/movement/copy.h"
#include "opset/onnx/line/reducer.h"
#include "opset/operators.h"
#include "opset/schema/axes.h"

namespace lanewise {
namespace {

using Value = TileBuilder::Value;

// Input 0 standardised along an axis, times input 1, plus input 2 if there is one.
class Standardizer {
 public:
  Standardizer(NodeSetup& node, bool subtracts_mean)
      : precision_(node, node.output_type(0) == ElementType::kFloat64
                             ? ElementType::kFloat64
                             : ComputeType(node.input_type(0))),
        widen_operand_(node.kernels(), node.input_type(1), precision_.type),
        options_{.subtracts_mean = subtracts_mean, .epsilon = node.Float("epsilon", 1e-5f)},
        has_bias_(node.has_input(2)) {
    TileBuilder builder(node.kernels());
    Value value =
        builder.Apply("Mul", {builder.Input(precision_.type), builder.Input(precision_.type)});
    if (has_bias_) value = builder.Apply("Add", {value, builder.Input(precision_.type)});
    affine_ = builder.Finish(value);
  }

  // The scale and the bias have an element for each place along the axis.
  void RunAlongAxis(const KernelCall& call, const AxisSplit& split) const {
    Run(call, [&](const Tensor& data, const Tensor& scale, const Tensor& bias, Tensor& result) {
      LineOptions options = options_;
      options.scale = scale.data();
      options.bias = has_bias_ ? bias.data() : nullptr;
      Standardize(call.device(), options, data, split, result);
    });
  }

  // They broadcast, under these shapes, to the input seen as `grouped`.
  void RunBroadcasting(const KernelCall& call, const AxisSplit& split, const Shape& grouped,
                       const Shape& scale_shape, const Shape& bias_shape) const {
    Run(call, [&](const Tensor& data, const Tensor& scale, const Tensor& bias, Tensor& result) {
      Standardize(call.device(), options_, data, split, result);
      Tensor view = result.Reshaped(grouped);
      const Tensor factors = scale.Reshaped(scale_shape);
      const Tensor shifts = bias.Reshaped(bias_shape);
      const std::array<const Tensor*, 3> operands{&view, &factors, &shifts};
      RunTileProgram(call.device(), affine_, std::span(operands).first(affine_.input_count),
                     std::array{&view});
    });
  }

  // The scale stands in for a bias that is absent.
  const Tensor& BiasOf(const KernelCall& call) const { return call.input(has_bias_ ? 2 : 1); }

 private:
  template <class Compute>
  void Run(const KernelCall& call, const Compute& compute) const {
    precision_.Run(call, call.input(0).shape(), [&](const Tensor& data, Tensor& result) {
      Tensor scale;
      Tensor bias;
      compute(data, widen_operand_(call.device(), call.input(1), scale),
              widen_operand_(call.device(), BiasOf(call), bias), result);
    });
  }

  static void Standardize(Device& device, const LineOptions& options, const Tensor& data,
                          const AxisSplit& split, Tensor& result) {
    MapLines(device, device.kernels().normalize.standardize[TypeIndex(data.type())], options, data,
             split, result);
  }

  Precision precision_;
  Converter widen_operand_;
  LineOptions options_;
  bool has_bias_;
  TileProgram affine_;
};

// LayerNormalization's further outputs, which only training reads.
class LayerStatistics {
 public:
  explicit LayerStatistics(NodeSetup& node)
      : type_(node.output_type(1)),
        wide_(ComputeType(node.input_type(0))),
        widen_(node.kernels(), node.input_type(0), wide_),
        narrow_(node.kernels(), wide_, type_),
        mean_(node.kernels(), wide_, Reduction::kSum, Reducer::Finish::kMean),
        mean_square_(node.kernels(), wide_, Reduction::kSumOfSquares, Reducer::Finish::kMean) {
    TileBuilder centre(node.kernels());
    centre_ = centre.Finish(centre.Apply("Sub", {centre.Input(wide_), centre.Input(wide_)}));
    TileBuilder invert(node.kernels());
    const Value variance = invert.Apply(
        "Add", {invert.Input(wide_), invert.Constant(node.Float("epsilon", 1e-5f), wide_)});
    invert_ = invert.Finish(
        invert.Cast(invert.Apply("Reciprocal", {invert.Apply("Sqrt", {variance})}), type_));
  }

  void Run(const KernelCall& call, AxisMask axes) const {
    Device& device = call.device();
    Tensor scratch;
    const Tensor& data = widen_(device, call.input(0), scratch);
    const Tensor means = mean_(device, data, axes);
    Tensor narrowed;
    call.Forward(1, narrow_(device, means, narrowed));
    if (call.output_count() < 3) return;
    Tensor centred = device.cache().Allocate(wide_, data.shape());
    RunTileProgram(device, centre_, {&data, &means}, centred);
    // As in the kernel, the residuals' own mean is what rounding left of the first.
    const Tensor leftovers = mean_(device, centred, axes);
    RunTileProgram(device, centre_, {&centred, &leftovers}, centred);
    const Tensor variances = mean_square_(device, centred, axes);
    RunTileProgram(device, invert_, {&variances}, call.Output(2, type_, means.shape()));
  }

 private:
  ElementType type_;
  ElementType wide_;
  Converter widen_;
  Converter narrow_;
  Reducer mean_;
  Reducer mean_square_;
  TileProgram centre_;
  TileProgram invert_;
};

// Over all axes from `axis` on.
Kernel PrepareTrailingNormalization(NodeSetup& node, bool subtracts_mean) {
  const int64_t axis_attribute = node.Int("axis", -1);
  // It asks for at least float32, which is what the narrower types compute in anyway.
  node.Ignore("stash_type");
  const Standardizer standardizer(node, subtracts_mean);
  const auto statistics =
      node.output_count() > 1 ? std::make_shared<const LayerStatistics>(node) : nullptr;
  const auto run = [=](const KernelCall& call) {
    const Shape& shape = call.input(0).shape();
    const size_t axis = ResolveAxis(axis_attribute, shape.rank());
    const AxisSplit split = AxisSplit::Of(shape, axis, shape.rank());
    const Tensor& scale = call.input(1);
    const Tensor& bias = standardizer.BiasOf(call);
    bool along_axis = true;
    for (const Tensor* operand : {&scale, &bias}) {
      if (!BroadcastsTo(operand->shape(), shape))
        FailArgument("the scale or bias ", operand->shape(),
                     " does not broadcast to the input's shape, ", shape);
      along_axis &= operand->size() == split.length &&
                    (VaryingAxes(operand->shape(), shape) & AxesBelow(axis)) == 0;
    }
    along_axis ? standardizer.RunAlongAxis(call, split)
               : standardizer.RunBroadcasting(call, split, shape, scale.shape(), bias.shape());
    if (statistics) statistics->Run(call, AxesBelow(shape.rank()) & ~AxesBelow(axis));
  };
  if (!node.fusion().broadcasts_both_ways) return {run};
  // A line of one element standardises like any number of copies of it.
  return {[run](const KernelCall& call) {
    const Tensor& data = call.input(0);
    if (data.rank() == 0 || BroadcastsTo(call.input(1).shape(), data.shape())) return run(call);
    Tensor stretched = call.device().cache().Allocate(
        data.type(), BroadcastShapes(data.shape(), call.input(1).shape()));
    CopyView(call.device(), data.data(),
             View(data.shape()).StridesWithin(stretched.shape(), data.rank()), stretched);
    const std::array<const Tensor*, 3> inputs{&stretched, &call.input(1),
                                              call.has_input(2) ? &call.input(2) : nullptr};
    run(KernelCall(call.device(), inputs,
                   std::array{&call.Output(0, data.type(), stretched.shape())}));
  }};
}

// With no `group_count`, each channel is a group.
Kernel PrepareGroups(NodeSetup& node, std::optional<int64_t> group_count, bool scales_groups) {
  return {[=, standardizer = Standardizer(node, true)](const KernelCall& call) {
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
    standardizer.RunBroadcasting(call, AxisSplit::Of(grouped, 2, 4), grouped, factors, factors);
  }};
}

}  // namespace

Kernel PrepareLayerNormalization(NodeSetup& node) {
  return PrepareTrailingNormalization(node, true);
}
Kernel PrepareRMSNormalization(NodeSetup& node) {
  return PrepareTrailingNormalization(node, false);
}
Kernel PrepareInstanceNormalization(NodeSetup& node) {
  return PrepareGroups(node, std::nullopt, false);
}

Kernel PrepareGroupNormalization(NodeSetup& node) {
  const int64_t groups = node.Require<int64_t>("num_groups");
  if (groups < 1) FailModel("the attribute 'num_groups' is ", groups, ", but must be positive");
  if (node.opset() >= 21) node.Ignore("stash_type");
  return PrepareGroups(node, groups, node.opset() < 21);
}

}  // namespace lanewise
