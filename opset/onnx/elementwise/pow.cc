// Pow, whose operands may differ in type.
#include "dispatch/elementwise/elementwise.h"
#include "opset/onnx/elementwise/elementwise_node.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

constexpr TypeRelation kPower[] = {
    {relations::kSameElementType, Input(0) | Output(0)},
    {relations::kSameElementType, Input(1), kNumericTypes},
    {relations::kBroadcastShape, kAllInputs | kAllOutputs},
};

using enum ElementType;
using Value = ProgramBuilder::Value;

Value PowIn(ProgramBuilder& builder, ElementType type, Value base, Value exponent) {
  return builder.Apply("Pow", {builder.Cast(base, type), builder.Cast(exponent, type)});
}

// float64 has no odd integers beyond 2^53, so the sign comes from the exponent itself.
Value PowOfInt64(ProgramBuilder& builder, Value base, Value exponent) {
  const auto bits = [](Value value) { return ProgramBuilder::Reinterpret(value, kUint64); };
  const Value wide = builder.Cast(base, kFloat64);
  const Value power = PowIn(builder, kFloat64, wide, exponent);
  return ProgramBuilder::Reinterpret(
      builder.Apply("CopySignIfOdd", {bits(power), bits(wide), bits(exponent)}), kFloat64);
}

// Computes the power in the narrowest type that holds both operands exactly.
Value EmitPow(ProgramBuilder& builder, Value base, Value exponent) {
  if (base.type == exponent.type) return builder.Apply("Pow", {base, exponent});
  if (kIntegerTypes.contains(base.type) && exponent.type == kUint64) {
    return builder.Apply("PowUnsigned", {builder.Cast(base, kUint64), exponent});
  }
  if (kIntegerTypes.contains(base.type)) {
    return PowIn(builder, kIntegerTypes.contains(exponent.type) ? kInt64 : kFloat64, base,
                 exponent);
  }
  if (exponent.type == kInt64 || exponent.type == kUint64)
    return PowOfInt64(builder, base, exponent);
  const bool fits_float32 =
      base.type != kFloat64 && (exponent.type == kFloat32 || ElementSize(exponent.type) <= 2);
  return PowIn(builder, fits_float32 ? kFloat32 : kFloat64, base, exponent);
}

std::optional<Value> ShortCut(const NodeSetup& node, ProgramBuilder& builder, Value base) {
  const Tensor* exponent = node.constant(1);
  if (exponent == nullptr || exponent->size() != 1 || !kFloatTypes.contains(base.type))
    return std::nullopt;
  const double power = ScalarValue(node.device(), *exponent);
  if (power == 2) {
    const Value wide = builder.Cast(base, ComputeType(base.type));
    return builder.Apply("Mul", {wide, wide});
  }
  if (power == 3) return builder.Apply("PowThree", {base});
  if (power == 0.5) return builder.Apply("PowHalf", {base});
  if (power == -1) return builder.Apply("Reciprocal", {base});
  return std::nullopt;
}

Routine PreparePow(NodeSetup& node) {
  ElementwiseNode builder(node);
  // The exponent stays an operand even where a constant one is replaced by a cheaper function, as
  // its shape may add to the result's rank.
  const std::vector<Value> inputs = builder.AllOperands();
  const std::optional<Value> quick = ShortCut(node, builder, inputs[0]);
  return builder.Yield(
      builder.Cast(quick ? *quick : EmitPow(builder, inputs[0], inputs[1]), inputs[0].type));
}

}  // namespace

OperatorList PowOperators() {
  return {
      {{"Pow", kFloatTypes | kIndexTypes, kPower, {2}},
       kPureElementwise,
       Infer<BroadcastInputShape>,
       PreparePow},
  };
}

}  // namespace lanewise
