// The gated activations: activation(A) * B.
#include <utility>

#include "opset/onnx/elementwise/elementwise_node.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

constexpr TypeRelation kGatedActivation[] = {
    {relations::kSameElementType, kAllInputs | kAllOutputs},
    {relations::kSameShape, kAllInputs | kAllOutputs},
};

// The 16-bit floats are rounded once, after the product.
Routine PrepareGated(NodeSetup& node, std::string_view activation, Parameters parameters) {
  const ElementType type = node.input_type(0);
  ElementwiseNode builder(node);
  const ProgramBuilder::Value gate = builder.Cast(builder.Operand(0), ComputeType(type));
  const ProgramBuilder::Value linear = builder.Cast(builder.Operand(1), gate.type);
  Routine routine = builder.YieldOneWay(builder.Cast(
      builder.Apply("Mul", {builder.Apply(activation, {gate}, parameters), linear}), type));
  // Once it is fused with its neighbours, the program lets B broadcast to A.
  routine.run = [run = std::move(routine.run)](const RoutineCall& call) {
    if (call.has_input(1) && call.input(0).shape() != call.input(1).shape())
      FailArgument("A and B must have one shape, but are ", call.input(0), " and ", call.input(1));
    run(call);
  };
  return routine;
}

Routine PrepareGeGlu(NodeSetup& node) {
  const bool exact = node.Choice("approximate", {"none", "tanh"}) == 0;
  return PrepareGated(node, exact ? "Gelu" : "GeluTanh", {});
}

Routine PrepareSwiGlu(NodeSetup& node) {
  return PrepareGated(node, "Swish", ReadParameters(node, *FindRow("Swish")));
}

}  // namespace

OperatorList GatedActivationOperators() {
  return {
      {{"GeGLU", kFloatTypes, kGatedActivation, {2}},
       kPureElementwise,
       Infer<FirstInputShape>,
       PrepareGeGlu},
      {{"SwiGLU", kFloatTypes, kGatedActivation, {2}},
       kPureElementwise,
       Infer<FirstInputShape>,
       PrepareSwiGlu},
  };
}

}  // namespace lanewise
