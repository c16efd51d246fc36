// Conversions between element types.
#include "core/tensor_internals.h"
#include "dispatch/movement/copy.h"
#include "opset/onnx/elementwise/elementwise_node.h"
#include "opset/schema/definition.h"
#include "opset/schema/unpacking.h"

namespace lanewise {
namespace {

constexpr TypeRelation kConvertLike[] = {
    {relations::kSameElementType, Input(0)},
    {relations::kSameElementType, Input(1) | Output(0)},
    {relations::kSameShape, Input(0) | Output(0)},
};

Routine PrepareConversion(NodeSetup& node) {
  const NarrowRounding rounding{
      node.Flag("saturate", true),
      static_cast<ExponentRounding>(node.Choice("round_mode", {"up", "down", "nearest"}))};
  const ElementType from = node.input_type(0);
  const ElementType to = node.output_type(0);
  if (from == to) return {[](const RoutineCall& call) { call.Forward(0, call.input(0)); }};
  ElementwiseNode builder(node);
  const ProgramBuilder::Value value = Decode(builder, builder.Operand(0), from);
  return WithPackedTypes(node, builder.Yield(Encode(builder, value, to, rounding)));
}

Routine PrepareCast(NodeSetup& node) {
  node.Require<int64_t>("to");
  return PrepareConversion(node);
}

Routine PrepareCastLike(NodeSetup& node) {
  if (node.constant(1) != nullptr) node.Absorb(1);
  return PrepareConversion(node);
}

Routine PrepareBitCast(NodeSetup& node) {
  node.Require<int64_t>("to");
  const ElementType from = node.input_type(0);
  const ElementType to = node.output_type(0);
  if (ElementBits(from) != ElementBits(to))
    FailModel(from, " has ", ElementBits(from), " bits, but ", to, " has ", ElementBits(to));
  return {[to](const RoutineCall& call) {
    Tensor& output = call.Output(0, to, call.input(0).shape());
    CopyWithChecks(call.input(0), output);
    if (to == ElementType::kBool) NormalizeBools(output);
  }};
}

}  // namespace

OperatorList CastOperators() {
  return {
      {{"BitCast", kStorableTypes, relations::kConvert},
       kPure,
       Infer<FirstInputShape>,
       PrepareBitCast},
      {{"Cast", kStorableTypes, relations::kConvert},
       kPureElementwise,
       Infer<FirstInputShape>,
       PrepareCast},
      {{"CastLike", kStorableTypes, kConvertLike, {2}},
       kPureElementwise.Reading(Input(0)),
       Infer<FirstInputShape>,
       PrepareCastLike},
  };
}

}  // namespace lanewise
