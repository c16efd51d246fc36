#include <algorithm>
#include <unordered_map>

#include "runtime/rewrites/rewrites.h"

namespace lanewise {
namespace {

Tensor WithoutLeadingOnes(const Tensor& tensor) {
  DimSpan dims = tensor.shape().dims();
  while (!dims.empty() && dims[0] == 1) dims = dims.subspan(1);
  return tensor.Reshaped(dims);
}

// Whether the node's result keeps its rank when that operand loses axes of size 1.
bool KeepsRankWithout(const Editor& editor, const FlatNode& node, size_t operand) {
  const PartialShape result = editor.ShapeOf(node.outputs[0]);
  if (!result || editor.Constant(node.inputs[operand]).rank() > result->rank()) return false;
  // An operator that does not broadcast all its operands takes its shape from the first.
  const std::span all = node.definition->declaration.relations;
  const auto broadcast = std::ranges::find(all, relations::kBroadcastShape, &TypeRelation::kind);
  if (broadcast == all.end()) return operand != 0;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const PartialShape shape = editor.ShapeOf(node.inputs[i]);
    if (broadcast->ports.has_input(i) && shape && shape->rank() == result->rank() &&
        !editor.Constant(node.inputs[i]).defined())
      return true;
  }
  return false;
}

}  // namespace

bool SqueezeConstants(Editor& editor) {
  // The squeezed form of each constant, so that one which many nodes share stays one value.
  std::unordered_map<ValueId, ValueId> squeezed;
  return editor.ForEachNode([&](FlatNode& node) {
    constexpr size_t kMostOperands = 16;
    if (!node.traits().elementwise || node.inputs.size() > kMostOperands) return false;
    std::optional<FlatNode> changed;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Tensor constant = editor.Constant(node.inputs[i]);
      if (!constant.defined() || constant.rank() == 0 || constant.shape()[0] != 1 ||
          !KeepsRankWithout(editor, node, i))
        continue;
      const auto [known, is_new] = squeezed.try_emplace(node.inputs[i]);
      if (is_new) known->second = editor.NewConstant(WithoutLeadingOnes(constant));
      if (!changed) changed = node;
      changed->inputs[i] = known->second;
    }
    if (changed) editor.Replace(node, *changed);
    return changed.has_value();
  });
}

}  // namespace lanewise
