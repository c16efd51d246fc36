// Elementwise operators that choose among several kernels, or combine them.
#include <cmath>
#include <limits>

#include "opset/onnx/elementwise/elementwise_node.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

using enum ElementType;
using Value = ProgramBuilder::Value;

// Integers compute in float64, and truncate.
Routine PrepareFloatFunction(NodeSetup& node, const ElementwiseRow& row) {
  const ElementType type = node.input_type(0);
  if (kFloatTypes.contains(type)) return PrepareFromRow(node, row);
  ElementwiseNode builder(node);
  const Value wide = builder.Cast(builder.Operand(0), kFloat64);
  return builder.Yield(
      builder.Cast(builder.Apply(row.name, {wide}, ReadParameters(node, row)), type));
}

Routine PrepareGelu(NodeSetup& node) {
  const bool exact = node.Choice("approximate", {"none", "tanh"}) == 0;
  return PrepareFromRow(node, *FindRow(exact ? "Gelu" : "GeluTanh"));
}

Routine PrepareErf(NodeSetup& node) { return PrepareFloatFunction(node, *FindRow("Erf")); }

Routine PrepareShrink(NodeSetup& node) {
  const ElementwiseRow& row = *FindRow("ShrinkFloat");
  const ElementType type = node.input_type(0);
  const auto [bias, lambda] = ReadParameters(node, row);
  if (kFloatTypes.contains(type) || bias != std::trunc(bias) || std::abs(bias) >= 0x1p63f) {
    return PrepareFloatFunction(node, row);
  }
  // Integers stay exact if the bias is a whole number, and otherwise compute in float64.
  ElementwiseNode builder(node);
  const Value x = builder.Operand(0);
  const Value wide = builder.Cast(x, kFloat64);
  const Value shift = builder.Cast(builder.Constant(bias, kInt64), type);
  const auto where = [&](std::string_view compare, float limit, std::string_view move,
                         Value otherwise) {
    return builder.Apply("Where",
                         {builder.Apply(compare, {wide, builder.Constant(limit, kFloat64)}),
                          builder.Apply(move, {x, shift}), otherwise});
  };
  return builder.Yield(
      where("Less", -lambda, "Add", where("Greater", lambda, "Sub", builder.Constant(0, type))));
}

Routine PrepareBitShift(NodeSetup& node) {
  node.Require<std::string>("direction");
  const bool left = node.Choice("direction", {"LEFT", "RIGHT"}) == 0;
  return PrepareFromRow(node, *FindRow(left ? "BitShift" : "ShiftRight"));
}

Routine PrepareMod(NodeSetup& node) {
  return PrepareFromRow(node, *FindRow(node.Flag("fmod") ? "Fmod" : "Mod"));
}

Routine PreparePRelu(NodeSetup& node) {
  ElementwiseNode builder(node);
  return builder.YieldOneWay(builder.Apply("PRelu", builder.AllOperands()));
}

Routine PrepareClip(NodeSetup& node) {
  const bool bounds_are_inputs = node.opset() >= 11;
  if (!bounds_are_inputs && node.input_count() > 1)
    FailModel("'min' and 'max' are not inputs before opset 11");
  ElementwiseNode builder(node);
  Value x = builder.Operand(0);
  const auto bound = [&](size_t input, std::string_view name, float none) -> std::optional<Value> {
    if (!bounds_are_inputs) return builder.Constant(node.Float(name, none), x.type);
    return node.has_input(input) ? std::optional(builder.Operand(input)) : std::nullopt;
  };
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const std::optional<Value> low = bound(1, "min", -kInfinity);
  const std::optional<Value> high = bound(2, "max", kInfinity);
  if (low && high && kFloatTypes.contains(x.type))
    return builder.YieldOneWay(builder.Apply("Clamp", {x, *low, *high}));
  if (low) x = builder.Apply("Max", {x, *low});
  if (high) x = builder.Apply("Min", {x, *high});
  return builder.YieldOneWay(x);
}

}  // namespace

OperatorList ComposedElementwiseOperators() {
  return {
      {{"BitShift", kIntegerTypes, relations::kBroadcastBinary, {2}},
       kPureElementwise,
       Infer<BroadcastInputShape>,
       PrepareBitShift},
      {{"Clip", kNumericTypes, relations::kElementwise, {1, 3}},
       kPureElementwise,
       Infer<FirstInputShape>,
       PrepareClip},
      {{"Erf", kNumericTypes, relations::kElementwise},
       kPureElementwise,
       Infer<FirstInputShape>,
       PrepareErf},
      {{"Gelu", kFloatTypes, relations::kElementwise},
       kPureElementwise,
       Infer<FirstInputShape>,
       PrepareGelu},
      {{"Mod", kNumericTypes, relations::kBroadcastBinary, {2}},
       kPureElementwise,
       Infer<BroadcastInputShape>,
       PrepareMod},
      {{"PRelu", kWideTypes, relations::kElementwise, {2}},
       kPureElementwise,
       Infer<FirstInputShape>,
       PreparePRelu},
      {{"Shrink", kNumericTypes, relations::kElementwise},
       kPureElementwise,
       Infer<FirstInputShape>,
       PrepareShrink},
  };
}

}  // namespace lanewise
