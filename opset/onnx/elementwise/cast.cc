// Conversions between element types.
#include "opset/onnx/elementwise/elementwise_node.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

constexpr TypeRelation kConvertLike[] = {
    {relations::kSameElementType, Input(0)},
    {relations::kSameElementType, Input(1) | Output(0)},
    {relations::kSameShape, Input(0) | Output(0)},
};

Routine PrepareConversion(NodeSetup& node) {
  // These two attributes concern only casts to the 8-bit floats, which lanewise lacks.
  node.Ignore("saturate");
  node.Ignore("round_mode");
  if (node.input_type(0) == node.output_type(0))
    return {[](const RoutineCall& call) { call.Forward(0, call.input(0)); }};
  ElementwiseNode builder(node);
  return builder.Yield(builder.Cast(builder.Operand(0), node.output_type(0)));
}

Routine PrepareCast(NodeSetup& node) {
  node.Require<int64_t>("to");
  return PrepareConversion(node);
}

Routine PrepareCastLike(NodeSetup& node) {
  if (node.constant(1) != nullptr) node.Absorb(1);
  return PrepareConversion(node);
}

}  // namespace

OperatorList CastOperators() {
  return {
      {{"Cast", kAllTypes, relations::kConvert},
       kPureElementwise,
       Infer<FirstInputShape>,
       PrepareCast},
      {{"CastLike", kAllTypes, kConvertLike, {2}},
       kPureElementwise.Reading(Input(0)),
       Infer<FirstInputShape>,
       PrepareCastLike},
  };
}

}  // namespace lanewise
