#include "runtime/graph/prepare_node.h"

#include <utility>

#include "runtime/graph/backend_subgraph.h"
#include "runtime/graph/custom_routine.h"

namespace lanewise {
namespace {

std::vector<ElementType> OutputTypes(const FlatModel& model, const FlatNode& node) {
  std::vector<ElementType> types;
  types.reserve(node.outputs.size());
  for (const ValueId output : node.outputs) types.push_back(model.values[output].type);
  return types;
}

}  // namespace

NodeSetup SetUpNode(FlatModel& model, Device& device, const FlatNode& node, bool uses_constants) {
  std::vector<NodeSetup::Input> inputs(node.inputs.size(), {ElementType::kUndefined});
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (node.inputs[i] == kNoValue) continue;
    FlatValue& value = model.values[node.inputs[i]];
    inputs[i] = {value.type, uses_constants && value.constant.defined() ? &value.constant : nullptr,
                 &value.packed};
  }
  NodeSetup::Subgraphs subgraphs;
  for (const auto& [name, number] : node.subgraphs) {
    const FlatGraph& graph = model.graphs[number];
    NodeSetup::Subgraph& subgraph =
        subgraphs[name] = {number, graph.input_ranks, {}, graph.declared_shapes};
    for (const ValueId output : graph.outputs)
      subgraph.inferred_shapes.push_back(model.values[output].shape);
  }
  std::vector<ValueKind> output_kinds;
  for (size_t i = 0; !subgraphs.empty() && i < node.outputs.size(); ++i)
    output_kinds.push_back(model.values[node.outputs[i]].kind.value_or(ValueKind::kTensor));
  return {device,
          node.opset,
          node.attributes,
          std::move(inputs),
          OutputTypes(model, node),
          node.fusion ? *node.fusion : Fusion(),
          std::move(subgraphs),
          std::move(output_kinds)};
}

PreparedNode PrepareNode(FlatModel& model, Device& device, const FlatNode& node,
                         bool uses_constants) {
  if (IsBackendSubgraph(node))
    return {InvokeBackendSubgraph(BackendSubgraphBody(node), node.inputs), node.inputs};
  try {
    if (node.custom != nullptr) {
      if (!node.subgraphs.empty())
        FailModel("the operator has no GRAPH attribute ", Quoted(node.subgraphs.begin()->first));
      return {PrepareCustomRoutine(*node.custom, node.attributes, OutputTypes(model, node)),
              node.inputs};
    }
    NodeSetup setup = SetUpNode(model, device, node, uses_constants);
    PreparedNode prepared{node.definition->PrepareRoutine(setup), node.inputs};
    for (size_t i = 0; i < prepared.inputs.size(); ++i) {
      if (setup.absorbed(i)) prepared.inputs[i] = kNoValue;
    }
    return prepared;
  } catch (...) {
    RethrowAt(node.label);
  }
}

}  // namespace lanewise
