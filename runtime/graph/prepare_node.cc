#include "runtime/graph/prepare_node.h"

#include <utility>
#include <vector>

#include "opset/schema/registry.h"
#include "runtime/graph/backend_subgraph.h"
#include "runtime/graph/custom_kernel.h"

namespace lanewise {

PreparedNode PrepareNode(FlatModel& model, Device& device, const FlatNode& node,
                         bool uses_constants) {
  if (node.kernel) return {*node.kernel, node.inputs};
  if (IsBackendSubgraph(node))
    return {InvokeBackendSubgraph(BackendSubgraphBody(node)), node.inputs};
  std::vector<ElementType> output_types;
  output_types.reserve(node.outputs.size());
  for (const ValueId output : node.outputs) output_types.push_back(model.values[output].type);
  try {
    if (node.custom != nullptr) {
      if (!node.subgraphs.empty())
        FailModel("the operator has no GRAPH attribute ", Quoted(node.subgraphs.begin()->first));
      return {PrepareCustomKernel(*node.custom, node.attributes, std::move(output_types)),
              node.inputs};
    }
    std::vector<NodeSetup::Input> inputs(node.inputs.size(), {ElementType::kUndefined});
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (node.inputs[i] == kNoValue) continue;
      FlatValue& value = model.values[node.inputs[i]];
      inputs[i] = {value.type,
                   uses_constants && value.constant.defined() ? &value.constant : nullptr,
                   &value.packed};
    }
    NodeSetup::Subgraphs subgraphs;
    for (const auto& [name, number] : node.subgraphs)
      subgraphs[name] = {number, model.graphs[number].input_ranks,
                         model.graphs[number].output_shapes};
    NodeSetup setup(device, node.opset, node.attributes, std::move(inputs), std::move(output_types),
                    node.fusion ? *node.fusion : Fusion(), std::move(subgraphs));
    PreparedNode prepared{node.definition->PrepareKernel(setup), node.inputs};
    for (size_t i = 0; i < prepared.inputs.size(); ++i) {
      if (setup.absorbed(i)) prepared.inputs[i] = kNoValue;
    }
    return prepared;
  } catch (...) {
    RethrowAt(node.label);
  }
}

}  // namespace lanewise
