// ONNX Runtime's elementwise operators on bytes. Each dequantises, computes and quantises.

#include <cmath>
#include <memory>

#include "opset/onnx/quantized/parameters.h"
#include "opset/onnx/quantized/quantized_node.h"

namespace lanewise {

namespace {

constexpr TypeRelation kQLinearBinary[] = {
    {relations::kSameElementType, Input(0) | Input(2) | Input(3) | Input(5) | Input(7) | Output(0)},
    {relations::kSameElementType, Input(1) | Input(4) | Input(6), kFloat32Type},
    {relations::kBroadcastShape, Input(0) | Input(3) | Output(0)},
};

Dims QLinearBinaryShape(const ShapeCall& call) {
  if (!call.has_input(3)) FailModel("the input B is omitted, but is required");
  return BroadcastDims(call.dims(0), call.dims(3));
}

// Absent unless one kernel can do the whole operator to within a small part of a step.
std::optional<ByteArithmetic> ArithmeticOf(const NodeSetup& node, bool multiplies) {
  const ElementType type = node.input_type(0);
  const auto a = ConstantQuantizationAt(node, 1, type, "A");
  const auto b = ConstantQuantizationAt(node, 4, type, "B");
  const auto c = ConstantQuantizationAt(node, 6, type, "C");
  if (!a || !b || !c) return std::nullopt;
  const double a_factor = double{a->scale} * (multiplies ? b->scale : 1) / c->scale;
  const double b_factor = double{b->scale} / c->scale;
  constexpr double kLargestFactor = ByteArithmetic::kLargestFactor;
  if (!(std::abs(a_factor) <= kLargestFactor &&
        (multiplies || std::abs(b_factor) <= kLargestFactor)))
    return std::nullopt;
  ByteArithmetic how{.a_factor = static_cast<float>(a_factor),
                     .a_zero_point = static_cast<float>(a->zero_point),
                     .b_zero_point = static_cast<float>(b->zero_point),
                     .coding = c->Coding(node.fusion().code_range)};
  if (multiplies) return how;
  how.b_factor = static_cast<float>(b_factor);
  how.shift = static_cast<float>(
      -(double{how.a_factor} * a->zero_point + double{how.b_factor} * b->zero_point));
  return how;
}

template <bool kMultiplies>
Routine PrepareQLinearBinary(NodeSetup& node) {
  if (!node.has_input(3)) FailModel("the input B is omitted, but is required");
  QuantizedNode builder(node);
  const ProgramBuilder::Value a = builder.Operand(0);
  const ProgramBuilder::Value b = builder.Operand(3);
  if (const std::optional<ByteArithmetic> how = ArithmeticOf(node, kMultiplies)) {
    const QuantizeKernels& kernels = node.kernels().quantize;
    const ElementwiseFn kernel = (kMultiplies ? kernels.multiply : kernels.add)[TypeIndex(a.type)];
    return builder.Yield(
        builder.Call(kernel, {a, b}, a.type, {}, std::make_shared<const ByteArithmetic>(*how)));
  }
  const ProgramBuilder::Value real_a = builder.Dequantized(a, 1, "A");
  const ProgramBuilder::Value real_b = builder.Dequantized(b, 4, "B");
  return builder.YieldQuantized(
      builder.Quantized(builder.Apply(kMultiplies ? "Mul" : "Add", {real_a, real_b}), 6, "C"));
}

Routine PrepareQLinearUnary(NodeSetup& node, const ElementwiseRow& row) {
  QuantizedNode builder(node);
  const ProgramBuilder::Value x = builder.Dequantized(builder.Operand(0), 1, "X");
  return builder.YieldQuantized(
      builder.Quantized(builder.Apply(row.name, {x}, ReadParameters(node, row)), 3, "Y"));
}

constexpr OperatorDefinition DefineQLinearBinary(std::string_view name, Prepare* prepare) {
  return {.declaration = {name, kByteTypes, kQLinearBinary, {2, 8}},
          .traits = kPureElementwise,
          .shape = Infer<QLinearBinaryShape>,
          .prepare = prepare,
          .domain = kMicrosoftDomain};
}

constexpr OperatorDefinition DefineQLinearUnary(std::string_view name, Prepare* prepare) {
  return {.declaration = {name, kByteTypes, kRequantizing, {2, 5}},
          .traits = kPureElementwise,
          .shape = Infer<FirstInputShape>,
          .prepare = prepare,
          .domain = kMicrosoftDomain};
}

}  // namespace

OperatorList QLinearElementwiseOperators() {
  return {
      DefineQLinearBinary("QLinearAdd", PrepareQLinearBinary<false>),
      DefineQLinearBinary("QLinearMul", PrepareQLinearBinary<true>),
      DefineQLinearUnary(
          "QLinearLeakyRelu",
          [](NodeSetup& node) { return PrepareQLinearUnary(node, *FindRow("LeakyRelu")); }),
      DefineQLinearUnary(
          "QLinearSigmoid",
          [](NodeSetup& node) { return PrepareQLinearUnary(node, *FindRow("Sigmoid")); }),
  };
}

}  // namespace lanewise
