// QLinearAveragePool and QLinearGlobalAveragePool.

#include <array>

#include "dispatch/elementwise/elementwise.h"
#include "dispatch/window/pool.h"
#include "opset/microsoft/requantizer.h"
#include "opset/onnx/window/window_attributes.h"
#include "opset/schema/shape_rules.h"

namespace lanewise {

namespace {

// Where an image has its channels: last if the attribute says so, or if a rewrite has moved them.
class PoolLayout {
 public:
  explicit PoolLayout(NodeSetup& node)
      : channels_last_(node.Flag("channels_last") || node.fusion().channels_last) {}

  bool channels_last() const { return channels_last_; }

  Dims InputDims(const ShapeCall& call) const {
    const Dims stored = call.dims(0);
    if (stored.rank() < 3)
      FailArgument("the input needs a rank of 3 or more, but has the shape ", stored);
    return channels_last_ ? ChannelsFirst(stored) : stored;
  }
  Dims Stored(const Dims& result) const { return channels_last_ ? ChannelsLast(result) : result; }

 private:
  bool channels_last_;
};

struct QLinearPoolShape {
  explicit QLinearPoolShape(NodeSetup& node)
      : layout(node), attributes(node, {.dilations = true, .ceil_mode = true, .overhang = true}) {
    node.Require<std::vector<int64_t>>("kernel_shape");
  }

  WindowGeometry Measure(const ShapeCall& call) const {
    const Dims input = layout.InputDims(call);
    return {attributes.ForConv(input, DimSpan(attributes.kernel_shape())), input, input[1]};
  }
  PartialShape operator()(const ShapeCall& call) const {
    return layout.Stored(Measure(call).result);
  }

  PoolLayout layout;
  WindowAttributes attributes;
};

Routine PrepareQLinearAveragePool(NodeSetup& node) {
  const Pooling pooling =
      node.Flag("count_include_pad") ? Pooling::kAverageCountingPadding : Pooling::kAverage;
  return {[pooling, rule = QLinearPoolShape(node),
           programs = Requantizer(node)](const RoutineCall& call) {
    Device& device = call.device();
    const Tensor& input = call.input(0);
    const WindowGeometry geometry = rule.Measure(call);
    Tensor& result = call.Output(0, input.type(), rule.layout.Stored(geometry.result).shape());
    const auto both = programs.For(call);
    if (result.size() == 0) return;
    const auto pool = [&](const Tensor& image, Tensor& output) {
      Pool(device, pooling, geometry.window, image, output, &both->dequantize, &both->quantize);
    };
    rule.layout.channels_last() ? pool(input, result)
                                : WithChannelsLast(device, input, result, pool);
  }};
}

struct QLinearGlobalPoolShape {
  explicit QLinearGlobalPoolShape(NodeSetup& node) : layout(node) {}

  PartialShape operator()(const ShapeCall& call) const {
    return layout.Stored(ReducedDims(layout.InputDims(call), ~AxesBelow(2), true));
  }

  PoolLayout layout;
};

// Takes the mean of the codes, which dequantises to the mean of their values.
Routine PrepareQLinearGlobalAveragePool(NodeSetup& node) {
  using enum ElementType;
  ProgramBuilder builder(node.kernels());
  std::array<ProgramBuilder::Value, 6> inputs;
  for (ProgramBuilder::Value& input : inputs) input = builder.Input(kFloat32);
  const auto [sum, count, x_scale, x_zero_point, y_scale, y_zero_point] = inputs;
  const auto mean =
      Dequantize(builder, builder.Apply("Div", {sum, count}), x_scale, x_zero_point, kFloat32);
  return {[rule = QLinearGlobalPoolShape(node),
           finish = builder.Finish(Quantize(builder, mean, y_scale, y_zero_point,
                                            node.output_type(0)))](const RoutineCall& call) {
    const Tensor& input = call.input(0);
    const ByteQuantization x = QuantizationAt(call, 1, input.type(), "x");
    const ByteQuantization y = QuantizationAt(call, 3, input.type(), "y");
    Tensor& result = call.Output(0, input.type(), rule(call));
    if (result.size() == 0) return;
    Tensor sums = call.device().cache().Allocate(kFloat32, result.shape());
    const AxisMask kept = 1 | AxisMask{1} << (rule.layout.channels_last() ? input.rank() - 1 : 1);
    Reduce(call.device(), Reduction::kSum, input, AxesBelow(input.rank()) & ~kept, sums);

    const size_t pixels = input.size() / result.size();
    const std::array numbers = {static_cast<float>(pixels), x.scale,
                                static_cast<float>(x.zero_point), y.scale,
                                static_cast<float>(y.zero_point)};
    std::array<Tensor, numbers.size()> scalars;
    std::array<const Tensor*, 1 + numbers.size()> operands{&sums};
    for (size_t i = 0; i < numbers.size(); ++i)
      operands[1 + i] = &(scalars[i] = Tensor::Borrow({}, std::span(&numbers[i], 1)));
    RunProgram(call.device(), finish, operands, std::array{&result});
  }};
}

}  // namespace

OperatorList QLinearPoolOperators() {
  return {
      {.declaration = {"QLinearAveragePool", kByteTypes, kRequantizing, {2, 5}},
       .traits = kPure.OnImages(),
       .shape = Infer<QLinearPoolShape>,
       .prepare = PrepareQLinearAveragePool,
       .domain = kMicrosoftDomain},
      {.declaration = {"QLinearGlobalAveragePool", kByteTypes, kRequantizing, {2, 5}},
       .traits = kPure.OnImages(),
       .shape = Infer<QLinearGlobalPoolShape>,
       .prepare = PrepareQLinearGlobalAveragePool,
       .domain = kMicrosoftDomain},
  };
}

}  // namespace lanewise
