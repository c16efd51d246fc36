#include "opset/onnx/quantized/quantized_conv.h"

#include <utility>

#include "dispatch/quantized/integer_conv.h"
#include "opset/schema/axes.h"
#include "opset/schema/epilogue.h"
#include "opset/schema/image_layout.h"

namespace lanewise {

namespace {

void RequireOneOrEach(const Tensor* tensor, int64_t channels, std::string_view name) {
  if (tensor != nullptr && tensor->size() != 1 && std::cmp_not_equal(tensor->size(), channels))
    FailArgument(name, " is ", *tensor, ", but must have one element, or one for each of ",
                 channels, " output channels");
}

class QuantizedConv {
 public:
  QuantizedConv(NodeSetup& node, const ProductPorts& ports)
      : rule_(node),
        ports_(ports),
        layout_(node),
        result_type_(node.output_type(0)),
        range_(node.fusion().code_range) {
    if (result_type_ == ElementType::kFloat32) fused_.emplace(node);
    const Tensor* weights = node.constant(ports.b);
    if (weights == nullptr) return;
    rule_.groups.CheckWeights(weights->shape());
    const Tensor* zero_points = node.constant(ports.b_zero_point);
    const auto pack = [&] {
      return Pack(node.device(), *weights, zero_points, IntegerWeights::Use::kConstant);
    };
    if (!IntegerConvFilter::IsDepthwise(weights->shape(), groups())) {
      packed_ = node.packed(ports.b).Get<IntegerConvFilter>(
          {rule_.groups.count(), rule_.attributes.dilates() ? 1 : 0}, pack);
    } else if (zero_points != nullptr || !node.has_input(ports.b_zero_point)) {
      packed_ = std::make_shared<const IntegerConvFilter>(pack());
    } else {
      return;
    }
    weights_shape_ = weights->shape();
    node.Absorb(ports.b);
    if (const auto constants = ProductParameters::IfConstant(node, ports))
      terms_ = TermsOf(node.device(), *packed_, *constants, node.input_type(0));
  }

  std::string_view method() const { return packed_ ? packed_->sums().method->name : "int8"; }

  void operator()(const RoutineCall& call) const {
    Device& device = call.device();
    const WindowGeometry geometry =
        rule_.Measure(layout_.InModelOrder(call).dims(0),
                      packed_ ? weights_shape_ : call.input(ports_.b).shape());
    const ProductParameters parameters(call, ports_);
    std::optional<IntegerConvFilter> own_filter;
    if (!packed_)
      own_filter =
          Pack(device, call.input(ports_.b), parameters.b_zero_point, IntegerWeights::Use::kOnce);
    const IntegerConvFilter& filter = packed_ ? *packed_ : *own_filter;
    std::optional<ProductTerms> own_terms;
    if (!terms_) own_terms = TermsOf(device, filter, parameters, call.input(0).type());
    const ProductTerms& terms = terms_ ? *terms_ : *own_terms;

    const auto produce = [&](Tensor& result, const Epilogue& epilogue) {
      const auto convolve = [&](const Tensor& image, Tensor& output) {
        filter.Convolve(device, geometry.window, image, terms, epilogue, output);
      };
      const ImageOrder order{layout_.input_last(), layout_.channels_last()};
      order.all_last()
          ? convolve(call.input(0), result)
          : WithImagesInOrder(device, order, true, call.input(0), result, std::cref(convolve));
    };
    const Shape shape = layout_.Stored(geometry.result);
    if (!fused_) return produce(call.Output(0, result_type_, shape), {});
    using enum FusedEpilogue::Room;
    fused_->Run(call, shape,
                !layout_.channels_last()      ? kNone
                : parameters.has_float_bias() ? kAllButBias
                                              : kAll,
                produce);
  }

 private:
  size_t groups() const { return static_cast<size_t>(rule_.groups.count()); }

  IntegerConvFilter Pack(Device& device, const Tensor& weights, const Tensor* zero_points,
                         IntegerWeights::Use use) const {
    RequireOneOrEach(zero_points, weights.shape()[0], "w_zero_point");
    return {device, weights, Numbers::Of(zero_points), groups(), rule_.attributes.dilates(), use};
  }

  ProductTerms TermsOf(Device& device, const IntegerConvFilter& filter,
                       const ProductParameters& parameters, ElementType input_type) const {
    const auto channels = static_cast<int64_t>(filter.sums().columns);
    if (parameters.a_scale != nullptr) RequireOneElement(*parameters.a_scale, "x_scale");
    if (parameters.a_zero_point != nullptr)
      RequireOneElement(*parameters.a_zero_point, "x_zero_point");
    RequireOneOrEach(parameters.b_scale, channels, "w_scale");
    RequireOneOrEach(parameters.b_zero_point, channels, "w_zero_point");
    if (parameters.bias != nullptr && parameters.bias->shape() != Shape{channels})
      FailArgument("the bias must be a list of ", channels, ", but is ", *parameters.bias);
    ProductQuantization quantization = parameters.Quantization(input_type, result_type_);
    quantization.range = range_;
    return {device, filter.sums(), quantization};
  }

  ConvShape rule_;
  ProductPorts ports_;
  ImageLayout layout_;
  ElementType result_type_;
  std::optional<CodeRange> range_;
  std::optional<FusedEpilogue> fused_;
  // These are set as far as the weights, and then all parameters, are constant.
  Shape weights_shape_;
  std::shared_ptr<const IntegerConvFilter> packed_;
  std::optional<ProductTerms> terms_;
};

}  // namespace

Routine PrepareQuantizedConv(NodeSetup& node, const ProductPorts& ports) {
  QuantizedConv conv(node, ports);
  const std::string_view method = conv.method();
  return {std::move(conv), nullptr, method};
}

}  // namespace lanewise
