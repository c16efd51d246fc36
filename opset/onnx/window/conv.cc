// Conv and ConvTranspose.
#include <memory>
#include <vector>

#include "dispatch/window/conv.h"
#include "opset/onnx/window/conv_shape.h"
#include "opset/onnx/window/conv_work.h"
#include "opset/onnx/window/window_attributes.h"
#include "opset/schema/definition.h"
#include "opset/schema/epilogue.h"
#include "opset/schema/image_layout.h"

namespace lanewise {
namespace {

struct ConvTransposeShape {
  explicit ConvTransposeShape(NodeSetup& node)
      : attributes(node, {}),
        groups(node),
        output_padding(WindowList(node, "output_padding", 0)),
        output_shape(WindowList(node, "output_shape", 0)) {}

  PartialShape operator()(const ShapeCall& call) const {
    return Measure(call.dims(0), call.dims(1)).result;
  }

  WindowGeometry Measure(const Dims& input, const Dims& weights) const {
    groups.CheckWeights(weights);
    const WindowGeometry geometry(
        attributes.ForConvTranspose(input, weights.from(2), output_padding, output_shape), input,
        DimProduct(weights[1], groups.count()), &WindowAxis::input);
    groups.CheckChannels(input, weights, weights[0]);
    return geometry;
  }

  WindowAttributes attributes;
  ChannelGroups groups;
  std::vector<int64_t> output_padding;
  std::vector<int64_t> output_shape;
};

// A convolution's weights and bias. Constant weights become a Filter once, for all nodes that read
// them, and others in each run.
template <class Filter>
class ConvOperands {
 public:
  // `use` is the Filter's last argument for constant weights.
  template <typename Use>
  ConvOperands(NodeSetup& node, const ChannelGroups& groups, Use use)
      : groups_(static_cast<size_t>(groups.count())),
        widen_bias_(node.kernels(), node.input_type(node.has_input(2) ? 2 : 0),
                    ComputeType(node.input_type(0))) {
    const Tensor* weights = node.constant(1);
    if (weights == nullptr) return;
    shape_ = weights->shape();
    groups.CheckWeights(shape_);
    packed_ = node.packed(1).Get<Filter>({groups.count(), static_cast<int64_t>(use)}, [&] {
      return Filter(node.device(), *weights, groups_, use);
    });
    node.Absorb(1);
  }

  const Shape& weights_shape(const RoutineCall& call) const {
    return packed_ ? shape_ : call.input(1).shape();
  }
  // Null unless the weights are constant.
  const std::shared_ptr<const Filter>& packed() const { return packed_; }
  std::string_view method() const { return packed_ ? packed_->algorithm() : ""; }

  // Calls convolve(filter, bias), where the bias is null or in the compute type.
  template <class Convolve>
  void With(const RoutineCall& call, int64_t channels, const Convolve& convolve) const {
    if (call.has_input(2) && call.input(2).shape() != Shape{channels})
      FailArgument("the bias must be a list of ", channels, ", but is ", call.input(2));
    Tensor scratch;
    const void* bias =
        call.has_input(2) ? widen_bias_(call.device(), call.input(2), scratch).data() : nullptr;
    packed_ ? convolve(*packed_, bias)
            : convolve(Filter(call.device(), call.input(1), groups_), bias);
  }

 private:
  size_t groups_;
  Converter widen_bias_;
  Shape shape_;
  std::shared_ptr<const Filter> packed_;
};

Routine PrepareConv(NodeSetup& node) {
  const ConvShape rule(node);
  const ConvOperands<ConvFilter> operands(node, rule.groups,
                                          rule.attributes.has_unit_steps()
                                              ? ConvFilter::Use::kConstantWithUnitStride
                                              : ConvFilter::Use::kConstant);
  Routine routine{[rule, operands, layout = ImageLayout(node),
                   adds = !node.fusion().addends.empty(),
                   fused = FusedEpilogue(node)](const RoutineCall& call) {
    using enum FusedEpilogue::Room;
    const WindowGeometry geometry =
        rule.Measure(layout.InModelOrder(call).dims(0), operands.weights_shape(call));
    // An addend is laid out like the result, and the drivers take it only with channels last.
    const auto room = adds && !layout.channels_last() ? kNone
                      : call.has_input(2)             ? kAllButBias
                                                      : kAll;
    operands.With(call, geometry.result[1], [&](const ConvFilter& filter, const void* bias) {
      fused.Run(call, layout.Stored(geometry.result), room, [&](Tensor& result, Epilogue epilogue) {
        if (bias != nullptr) epilogue.finishing.bias = bias;
        filter.Convolve(call.device(), geometry.window, call.input(0), epilogue, result,
                        {layout.input_last(), layout.channels_last()});
      });
    });
  }};
  routine.method = operands.method();
  if (const ImageLayout layout(node); operands.packed() && layout.input_last() &&
                                      layout.channels_last() &&
                                      node.input_type(0) == ElementType::kFloat32) {
    routine.conv = std::make_shared<const ConvWork>(
        ConvWork{rule, node.constant(1)->shape(), operands.packed(), FusedEpilogue(node)});
  }
  return routine;
}

Routine PrepareConvTranspose(NodeSetup& node) {
  const ConvTransposeShape rule(node);
  const ConvOperands<TransposedConvFilter> operands(node, rule.groups,
                                                    PackedMatrices::Use::kConstant);
  Routine routine{[rule, operands, layout = ImageLayout(node)](const RoutineCall& call) {
    const WindowGeometry geometry =
        rule.Measure(layout.InModelOrder(call).dims(0), operands.weights_shape(call));
    Tensor& result = call.Output(0, call.input(0).type(), layout.Stored(geometry.result));
    operands.With(call, geometry.result[1],
                  [&](const TransposedConvFilter& filter, const void* bias) {
                    filter.Convolve(call.device(), geometry.window, call.input(0), bias, result,
                                    {layout.input_last(), layout.channels_last()});
                  });
  }};
  routine.method = operands.method();
  return routine;
}

}  // namespace

OperatorList ConvOperators() {
  return {
      {{"Conv", kFloatTypes, relations::kOneElementType, {2, 3}},
       kConvolves.With(&Traits::takes_epilogue).With(&Traits::mixes_orders),
       Infer<ConvShape>,
       PrepareConv},
      {{"ConvTranspose", kFloatTypes, relations::kOneElementType, {2, 3}},
       kConvolves.With(&Traits::mixes_orders),
       Infer<ConvTransposeShape>,
       PrepareConvTranspose},
  };
}

}  // namespace lanewise
