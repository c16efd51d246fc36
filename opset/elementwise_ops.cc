// Elementwise operators. Most are their row's kernel and nothing more.
#include "opset/operators.h"

namespace lanewise {
namespace {

using enum ElementType;
using Value = TileBuilder::Value;

// The kernel that applies whatever `emit(builder, inputs)` builds.
template <class Emit>
Kernel Build(const NodeSetup& node, const Emit& emit) {
  TileBuilder builder(node.kernels());
  std::vector<Value> inputs;
  for (size_t i = 0; i < node.input_count(); ++i)
    inputs.push_back(builder.Input(node.input_type(i)));
  return ElementwiseKernel(builder.Finish(emit(builder, inputs)));
}

Value PowIn(TileBuilder& builder, ElementType type, Value base, Value exponent) {
  return builder.Apply("Pow", {builder.Cast(base, type), builder.Cast(exponent, type)});
}

// float64 has no odd integers beyond 2^53, so the sign comes from the exponent itself.
Value PowOfInt64(TileBuilder& builder, Value base, Value exponent) {
  const auto bits = [](Value value) { return TileBuilder::Reinterpret(value, kUint64); };
  const Value wide = builder.Cast(base, kFloat64);
  const Value power = PowIn(builder, kFloat64, wide, exponent);
  return TileBuilder::Reinterpret(
      builder.Apply("CopySignIfOdd", {bits(power), bits(wide), bits(exponent)}), kFloat64);
}

// In the narrowest type that holds both operands exactly.
Value EmitPow(TileBuilder& builder, Value base, Value exponent) {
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

}  // namespace

Kernel PrepareFromRow(NodeSetup& node, const ElementwiseRow& row) {
  Parameters parameters = row.defaults();
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (!row.parameters[i].name.empty())
      parameters[i] = node.Float(row.parameters[i].name, parameters[i]);
  }
  return Build(node, [&](TileBuilder& builder, std::span<const Value> inputs) {
    return builder.Apply(row.name, inputs, parameters);
  });
}

Kernel PrepareCast(NodeSetup& node) {
  node.Require<int64_t>("to");
  // These two concern only the 8-bit floats.
  node.Ignore("saturate");
  node.Ignore("round_mode");
  if (node.input_type(0) == node.output_type(0)) return PrepareIdentity(node);
  return Build(node, [&](TileBuilder& builder, std::span<const Value> inputs) {
    return builder.Cast(inputs[0], node.output_type(0));
  });
}

Kernel PrepareGelu(NodeSetup& node) {
  const bool exact = node.Choice("approximate", {"none", "tanh"}) == 0;
  return PrepareFromRow(node, *FindRow(exact ? "Gelu" : "GeluTanh"));
}

Kernel PreparePow(NodeSetup& node) {
  return Build(node, [](TileBuilder& builder, std::span<const Value> inputs) {
    return builder.Cast(EmitPow(builder, inputs[0], inputs[1]), inputs[0].type);
  });
}

}  // namespace lanewise
