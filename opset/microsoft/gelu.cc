// The forms of Gelu that ONNX Runtime's optimiser writes.
#include "opset/onnx/elementwise/elementwise_node.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

// Applies the row's function to input 0 plus the bias, if there is one, and rounds once.
Routine PrepareBiasedRow(NodeSetup& node, std::string_view row) {
  const ElementType type = node.input_type(0);
  ElementwiseNode builder(node);
  ProgramBuilder::Value x = builder.Cast(builder.Operand(0), ComputeType(type));
  if (node.has_input(1)) x = builder.Apply("Add", {x, builder.Cast(builder.Operand(1), x.type)});
  return builder.YieldOneWay(builder.Cast(builder.Apply(row, {x}), type));
}

Routine PrepareMicrosoftGelu(NodeSetup& node) { return PrepareFromRow(node, *FindRow("Gelu")); }
Routine PrepareBiasGelu(NodeSetup& node) { return PrepareBiasedRow(node, "Gelu"); }
Routine PrepareFastGelu(NodeSetup& node) { return PrepareBiasedRow(node, "GeluTanh"); }

Routine PrepareQuickGelu(NodeSetup& node) {
  ElementwiseNode builder(node);
  return builder.Yield(builder.Apply("Swish", {builder.Operand(0)}, {node.Float("alpha", 1.702f)}));
}

OperatorDefinition GeluForm(std::string_view name, Arity inputs, Prepare* prepare) {
  return {.declaration = {name, kFloatTypes, relations::kElementwise, inputs},
          .traits = kPureElementwise,
          .shape = Infer<FirstInputShape>,
          .prepare = prepare,
          .domain = kMicrosoftDomain};
}

}  // namespace

OperatorList MicrosoftGeluOperators() {
  return {
      GeluForm("BiasGelu", {2}, PrepareBiasGelu),
      GeluForm("FastGelu", kOneOrTwo, PrepareFastGelu),
      GeluForm("Gelu", {1}, PrepareMicrosoftGelu),
      GeluForm("QuickGelu", {1}, PrepareQuickGelu),
  };
}

}  // namespace lanewise
