#include "opset/onnx/quantized/parameters.h"

#include "dispatch/elementwise/conversion.h"
#include "opset/schema/axes.h"

namespace lanewise {

namespace {

const Tensor* InputOrNull(const RoutineCall& call, size_t port) {
  return call.has_input(port) ? &call.input(port) : nullptr;
}

ByteQuantization QuantizationOf(const Device& device, ElementType type, const Tensor& scale,
                                const Tensor* zero_point, std::string_view name) {
  const auto value = [&](const Tensor& tensor, std::string_view role) {
    return ScalarValue(device,
                       tensor.size() == 1 ? tensor : RequireOneElement(tensor, Text(name, role)));
  };
  return {type, static_cast<float>(value(scale, "_scale")),
          zero_point != nullptr ? static_cast<int32_t>(value(*zero_point, "_zero_point")) : 0};
}

}  // namespace

template <class TensorAt>
ProductParameters::ProductParameters(const ProductPorts& ports, const TensorAt& at)
    : a_scale(at(ports.a_scale)),
      a_zero_point(at(ports.a_zero_point)),
      b_scale(at(ports.b_scale)),
      b_zero_point(at(ports.b_zero_point)),
      result_scale(at(ports.result_scale)),
      result_zero_point(at(ports.result_zero_point)),
      bias(at(ports.bias)) {}

ProductParameters::ProductParameters(const RoutineCall& call, const ProductPorts& ports)
    : ProductParameters(ports, [&](size_t port) { return InputOrNull(call, port); }) {}

std::optional<ProductParameters> ProductParameters::IfConstant(const NodeSetup& node,
                                                               const ProductPorts& ports) {
  bool all_constant = true;
  const ProductParameters parameters(ports, [&](size_t port) {
    all_constant &= !node.has_input(port) || node.constant(port) != nullptr;
    return node.constant(port);
  });
  return all_constant ? std::optional(parameters) : std::nullopt;
}

ProductQuantization ProductParameters::Quantization(ElementType a_type,
                                                    ElementType result_type) const {
  if (result_scale != nullptr) RequireOneElement(*result_scale, "y_scale");
  if (result_zero_point != nullptr) RequireOneElement(*result_zero_point, "y_zero_point");
  return {a_type,
          result_type,
          Numbers::Of(a_scale),
          Numbers::Of(a_zero_point),
          Numbers::Of(b_scale),
          Numbers::Of(b_zero_point),
          Numbers::Of(result_scale),
          Numbers::Of(result_zero_point),
          Numbers::Of(bias)};
}

ByteQuantization QuantizationAt(const RoutineCall& call, size_t port, ElementType type,
                                std::string_view name) {
  if (!call.has_input(port)) FailArgument("the input ", name, "_scale is omitted, but is required");
  return QuantizationOf(call.device(), type, call.input(port), InputOrNull(call, port + 1), name);
}

std::optional<ByteQuantization> ConstantQuantizationAt(const NodeSetup& node, size_t port,
                                                       ElementType type, std::string_view name) {
  if (node.constant(port) == nullptr ||
      (node.has_input(port + 1) && node.constant(port + 1) == nullptr))
    return std::nullopt;
  return QuantizationOf(node.device(), type, *node.constant(port), node.constant(port + 1), name);
}

}  // namespace lanewise
