#include "runtime/graph/dead_nodes.h"

#include <algorithm>

#include "runtime/graph/node_order.h"

namespace lanewise {
namespace {

void ClearSubgraphs(FlatModel& model, const FlatNode& node) {
  for (const auto& [name, number] : node.subgraphs) {
    for (const FlatNode& inner : model.graphs[number].nodes) ClearSubgraphs(model, inner);
    model.graphs[number] = {};
  }
}

void Sweep(FlatModel& model, FlatGraph& graph, std::vector<bool>& live) {
  for (const ValueId output : graph.outputs) live[output] = true;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    // A custom operator may have effects of its own.
    if (node->custom == nullptr &&
        std::ranges::none_of(node->outputs, [&](ValueId output) { return live[output]; })) {
      ClearSubgraphs(model, *node);
      node->outputs.clear();
      continue;
    }

    while (node->traits().optional_outputs && node->outputs.size() > 1 &&
           !live[node->outputs.back()])
      node->outputs.pop_back();
    for (const ValueId input : node->inputs) {
      if (input != kNoValue) live[input] = true;
    }
    for (const auto& [name, number] : node->subgraphs) Sweep(model, model.graphs[number], live);
  }
  std::erase_if(graph.nodes, [](const FlatNode& node) {
    return node.outputs.empty() && node.custom == nullptr;
  });
}

}  // namespace

void RemoveDeadNodes(FlatModel& model) {
  std::vector<bool> live(model.values.size());
  Sweep(model, model.graphs[FlatModel::kMainGraph], live);
  for (ValueId id = 0; id < live.size(); ++id) {
    if (!live[id]) model.values[id].constant = {};
  }
  // This finds the values that each subgraph captures again.
  if (model.graphs.size() > 1) SortNodes(model);
}

}  // namespace lanewise
