// Reading the scales, zero points and biases of quantised operators.
#ifndef LANEWISE_OPSET_ONNX_QUANTIZED_PARAMETERS_H_
#define LANEWISE_OPSET_ONNX_QUANTIZED_PARAMETERS_H_

#include <optional>
#include <string_view>

#include "core/type_sets.h"
#include "dispatch/quantized/product_terms.h"
#include "opset/schema/definition.h"
#include "opset/schema/relations.h"

namespace lanewise {

// The position of an input that an operator does not have.
inline constexpr size_t kNoPort = SIZE_MAX;

// A's scale and zero point are inputs 1 and 2, and so on as in QLinearConv, unless these say
// otherwise.
struct ProductPorts {
  size_t a_scale = 1;
  size_t a_zero_point = 2;
  size_t b = 3;
  size_t b_scale = 4;
  size_t b_zero_point = 5;
  size_t result_scale = 6;
  size_t result_zero_point = 7;
  size_t bias = 8;
};

// The ports of MatMulInteger and ConvInteger.
inline constexpr ProductPorts kIntegerPorts{kNoPort, 2, 1, kNoPort, 3, kNoPort, kNoPort, kNoPort};

inline constexpr TypeSet kUint8Type{ElementType::kUint8};
inline constexpr TypeSet kInt32Type{ElementType::kInt32};

inline constexpr TypeRelation kIntegerProductRelations[] = {
    {relations::kSameElementType, Input(0) | Input(2)},
    {relations::kSameElementType, Input(1) | Input(3), kByteTypes},
    {relations::kSameElementType, Output(0), kInt32Type},
};

// The tensors at a node's ProductPorts, or null where it has none.
struct ProductParameters {
  ProductParameters(const RoutineCall& call, const ProductPorts& ports);
  // Absent unless all that the node has are constant.
  static std::optional<ProductParameters> IfConstant(const NodeSetup& node,
                                                     const ProductPorts& ports);

  // The scales, zero points and bias as lists of numbers, each list whole. Throws Error unless the
  // result has one scale and zero point.
  ProductQuantization Quantization(ElementType a_type, ElementType result_type) const;

  bool has_float_bias() const { return bias != nullptr && bias->type() != ElementType::kInt32; }

  const Tensor* a_scale;
  const Tensor* a_zero_point;
  const Tensor* b_scale;
  const Tensor* b_zero_point;
  const Tensor* result_scale;
  const Tensor* result_zero_point;
  const Tensor* bias;

 private:
  template <class TensorAt>
  ProductParameters(const ProductPorts& ports, const TensorAt& at);
};

// For a scale that comes after an optional input, so that the declaration cannot require it.
inline void RequireScale(const NodeSetup& node, size_t port, std::string_view name) {
  if (!node.has_input(port)) FailModel("the input ", name, "_scale is omitted, but is required");
}

// Type relations of com.microsoft's operators that take X, its scale and zero point, and the
// result's.
inline constexpr TypeRelation kRequantizing[] = {
    {relations::kSameElementType, Input(0) | Input(2) | Input(4) | Output(0)},
    {relations::kSameElementType, Input(1) | Input(3), kFloat32Type},
};

// The quantisation of a tensor of `type`, whose scale is at that port and zero point at the next.
// `name` is the tensor's in errors.
ByteQuantization QuantizationAt(const RoutineCall& call, size_t port, ElementType type,
                                std::string_view name);

// QuantizationAt, at load. Absent unless the scale and the zero point are constant.
std::optional<ByteQuantization> ConstantQuantizationAt(const NodeSetup& node, size_t port,
                                                       ElementType type, std::string_view name);

}  // namespace lanewise

#endif  // LANEWISE_OPSET_ONNX_QUANTIZED_PARAMETERS_H_
