// Gelu as ONNX Runtime's optimiser writes it: always the exact form.
#include "opset/onnx/elementwise/elementwise_node.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

Routine PrepareMicrosoftGelu(NodeSetup& node) { return PrepareFromRow(node, *FindRow("Gelu")); }

}  // namespace

OperatorList MicrosoftGeluOperators() {
  return {
      {.declaration = {"Gelu", kFloatTypes, relations::kElementwise},
       .traits = kPureElementwise,
       .shape = Infer<FirstInputShape>,
       .prepare = PrepareMicrosoftGelu,
       .domain = kMicrosoftDomain},
  };
}

}  // namespace lanewise
