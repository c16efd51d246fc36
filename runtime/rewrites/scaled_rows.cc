#include <map>
#include <utility>
#include <vector>

#include "dispatch/product/product.h"
#include "opset/schema/registry.h"
#include "runtime/rewrites/rewrites.h"

namespace lanewise {
namespace {

// Whether the node is a scaled product that reads the rows of its first input as they are stored.
bool ScalesItsRows(const Editor& editor, const FlatNode& node) {
  if (!node.Is("MatMul") && !node.Is("Gemm")) return false;
  const Tensor b = editor.Constant(node.inputs[1]);
  if (!b.defined() || b.rank() != 2 || node.once_per_shape ||
      AttributeOr<int64_t>(node.attributes, "transA", 0) != 0 ||
      (node.fusion && !node.fusion->permutations[0].empty()))
    return false;
  const bool transposes_b = AttributeOr<int64_t>(node.attributes, "transB", 0) != 0 ||
                            (node.fusion && node.fusion->permutations[1] == Permutation{1, 0});
  return ScalesProduct(editor.device(), b.type(),
                       static_cast<size_t>(b.shape()[transposes_b ? 1 : 0]),
                       static_cast<size_t>(b.shape()[transposes_b ? 0 : 1]));
}

bool ShareWithin(Editor& editor, FlatGraph& graph) {
  std::map<ValueId, size_t> readers;
  for (const FlatNode& node : graph.nodes) {
    if (ScalesItsRows(editor, node)) ++readers[node.inputs[0]];
  }
  std::erase_if(readers, [](const auto& entry) { return entry.second < 2; });
  if (readers.empty()) return false;
  std::map<ValueId, ValueId> scaled;
  for (FlatNode& node : std::exchange(graph.nodes, {})) {
    if (ScalesItsRows(editor, node) && readers.contains(node.inputs[0])) {
      const ValueId a = node.inputs[0];
      if (!scaled.contains(a)) {
        scaled[a] = editor.NewValue(editor.model().values[a].name + " in int16", kScaledType);
        graph.nodes.push_back({.label = node.label,
                               .op_type = "ScaleRows",
                               .inputs = {a},
                               .outputs = {scaled[a]},
                               .definition = &FusedOperator("ScaleRows")});
      }
      const size_t position = AppendInput(node, scaled[a]);
      EditFusion(node, [&](Fusion& fusion) { fusion.scaled_a = position; });
    }
    graph.nodes.push_back(std::move(node));
  }
  return true;
}

}  // namespace

bool ShareScaledRows(Editor& editor) {
  if (editor.device().precision() != Precision::kFast) return false;
  bool changed = false;
  for (FlatGraph& graph : editor.model().graphs) changed |= ShareWithin(editor, graph);
  return changed;
}

}  // namespace lanewise
