// Elementwise operators. Most are their row's kernel and nothing more.
#include <cmath>
#include <limits>

#include "core/broadcast.h"
#include "dispatch/elementwise/elementwise.h"
#include "opset/onnx/elementwise/elementwise_node.h"
#include "opset/operators.h"

namespace lanewise {
namespace {

using enum ElementType;
using Value = TileBuilder::Value;

Parameters ReadParameters(NodeSetup& node, const ElementwiseRow& row) {
  Parameters parameters = row.defaults();
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (!row.parameters[i].name.empty())
      parameters[i] = node.Float(row.parameters[i].name, parameters[i]);
  }
  return parameters;
}

// Integers compute in float64, and truncate.
Kernel PrepareFloatFunction(NodeSetup& node, const ElementwiseRow& row) {
  const ElementType type = node.input_type(0);
  if (kFloatTypes.contains(type)) return PrepareFromRow(node, row);
  ElementwiseNode builder(node);
  const Value wide = builder.Cast(builder.Operand(0), kFloat64);
  return builder.Yield(
      builder.Cast(builder.Apply(row.name, {wide}, ReadParameters(node, row)), type));
}

Kernel PrepareConversion(NodeSetup& node) {
  // These two concern only the 8-bit floats.
  node.Ignore("saturate");
  node.Ignore("round_mode");
  if (node.input_type(0) == node.output_type(0)) return PrepareIdentity(node);
  ElementwiseNode builder(node);
  return builder.Yield(builder.Cast(builder.Operand(0), node.output_type(0)));
}

// Combines the inputs from left to right by the row `name`, and rounds to a 16-bit float once.
Kernel PrepareVariadic(NodeSetup& node, std::string_view name, bool is_mean = false) {
  const ElementType type = node.input_type(0);
  const ElementType wide = ComputeType(type);
  const auto absorb = [&](TileBuilder& builder, Value total, Value next) {
    return builder.Apply(name, {total, builder.Cast(next, wide)});
  };
  const auto finish = [&](TileBuilder& builder, Value total) {
    if (is_mean)
      total = builder.Apply(
          "Div", {total, builder.Constant(static_cast<double>(node.input_count()), wide)});
    return builder.Cast(total, type);
  };
  constexpr size_t kMostInOneProgram = 16;
  if (node.input_count() <= kMostInOneProgram) {
    ElementwiseNode builder(node);
    Value total = builder.Cast(builder.Operand(0), wide);
    for (size_t i = 1; i < node.input_count(); ++i)
      total = absorb(builder, total, builder.Operand(i));
    return builder.Yield(finish(builder, total));
  }

  TileBuilder first(node.kernels());
  TileBuilder next(node.kernels());
  TileBuilder last(node.kernels());
  const Value so_far = next.Input(wide);
  return {[=, start = first.Finish(first.Cast(first.Input(type), wide)),
           step = next.Finish(absorb(next, so_far, next.Input(type))),
           end = last.Finish(finish(last, last.Input(wide)))](const KernelCall& call) {
    Shape shape;
    for (const Tensor* input : call.inputs()) shape = BroadcastShapes(shape, input->shape());
    Tensor total = call.device().cache().Allocate(wide, shape);
    RunTileProgram(call.device(), start, {&call.input(0)}, total);
    for (const Tensor* input : call.inputs().subspan(1))
      RunTileProgram(call.device(), step, {&total, input}, total);
    RunTileProgram(call.device(), end, {&total}, call.Output(0, type, shape));
  }};
}

}  // namespace

Kernel PrepareFromRow(NodeSetup& node, const ElementwiseRow& row) {
  ElementwiseNode builder(node);
  return builder.Yield(builder.Apply(row.name, builder.AllOperands(), ReadParameters(node, row)));
}

Kernel PrepareCast(NodeSetup& node) {
  node.Require<int64_t>("to");
  return PrepareConversion(node);
}

Kernel PrepareCastLike(NodeSetup& node) {
  if (node.constant(1) != nullptr) node.Absorb(1);
  return PrepareConversion(node);
}

Kernel PrepareGelu(NodeSetup& node) {
  const bool exact = node.Choice("approximate", {"none", "tanh"}) == 0;
  return PrepareFromRow(node, *FindRow(exact ? "Gelu" : "GeluTanh"));
}

Kernel PrepareErf(NodeSetup& node) { return PrepareFloatFunction(node, *FindRow("Erf")); }

Kernel PrepareShrink(NodeSetup& node) {
  const ElementwiseRow& row = *FindRow("ShrinkFloat");
  const ElementType type = node.input_type(0);
  const auto [bias, lambda] = ReadParameters(node, row);
  if (kFloatTypes.contains(type) || bias != std::trunc(bias) || std::abs(bias) >= 0x1p63f) {
    return PrepareFloatFunction(node, row);
  }
  // A whole bias keeps integers exact.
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

Kernel PrepareBitShift(NodeSetup& node) {
  node.Require<std::string>("direction");
  const bool left = node.Choice("direction", {"LEFT", "RIGHT"}) == 0;
  return PrepareFromRow(node, *FindRow(left ? "BitShift" : "ShiftRight"));
}

Kernel PrepareMod(NodeSetup& node) {
  return PrepareFromRow(node, *FindRow(node.Flag("fmod") ? "Fmod" : "Mod"));
}

Kernel PreparePRelu(NodeSetup& node) {
  ElementwiseNode builder(node);
  return builder.YieldOneWay(builder.Apply("PRelu", builder.AllOperands()));
}

Kernel PrepareClip(NodeSetup& node) {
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

Kernel PrepareMax(NodeSetup& node) { return PrepareVariadic(node, "Max"); }

Kernel PrepareMin(NodeSetup& node) { return PrepareVariadic(node, "Min"); }

Kernel PrepareSum(NodeSetup& node) { return PrepareVariadic(node, "Add"); }

Kernel PrepareMean(NodeSetup& node) { return PrepareVariadic(node, "Add", true); }

}  // namespace lanewise
