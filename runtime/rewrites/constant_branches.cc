#include <algorithm>
#include <utility>

#include "runtime/graph/prepare_node.h"
#include "runtime/rewrites/rewrites.h"

namespace lanewise {
namespace {

// Appends the node to `nodes`, or else the nodes of the branch that it always takes.
void AppendOrInline(Editor& editor, FlatNode& node, std::vector<FlatNode>& nodes) {
  const Tensor condition = node.Is("If") ? editor.Constant(node.inputs[0]) : Tensor();
  if (condition.size() != 1) return nodes.push_back(std::move(node));
  // Preparing the node reports any wrong attribute, which would otherwise vanish with it.
  PrepareNode(editor.model(), editor.device(), node, false);
  const char* taken = condition.values<bool>()[0] ? "then_branch" : "else_branch";
  FlatGraph branch = std::exchange(editor.model().graphs[node.subgraphs.at(taken)], {});
  for (FlatNode& inner : branch.nodes) AppendOrInline(editor, inner, nodes);
  for (size_t i = 0; i < node.outputs.size(); ++i)
    nodes.push_back(MakeNode(node, "Identity", {branch.outputs[i]}, node.outputs[i]));
  // What is left of the node is dead, and takes the other branch with it.
  node.outputs.clear();
  nodes.push_back(std::move(node));
}

}  // namespace

bool InlineConstantBranches(Editor& editor) {
  const auto is_decided = [&](const FlatNode& node) {
    return node.Is("If") && editor.Constant(node.inputs[0]).size() == 1;
  };
  bool changed = false;
  for (FlatGraph& graph : editor.model().graphs) {
    if (std::ranges::none_of(graph.nodes, is_decided)) continue;
    std::vector<FlatNode> nodes;
    for (FlatNode& node : graph.nodes) AppendOrInline(editor, node, nodes);
    graph.nodes = std::move(nodes);
    changed = true;
  }
  return changed;
}

}  // namespace lanewise
