#include <algorithm>
#include <utility>

#include "runtime/rewrites/rewrites.h"

namespace lanewise {
namespace {

// A product reads rows or columns quickly, but not a matrix with neither contiguous.
bool KeepsMatricesContiguous(const Permutation& order) {
  const auto last = std::ssize(order) - 1;
  return order.size() >= 2 && (order.back() == last || order[order.size() - 2] == last);
}

// Turns Mul(Transpose(x), scalar) into Transpose(Mul(x, scalar)), as attention scales its operands.
void ScaleBeforeTransposing(Editor& editor, FlatNode* scaling) {
  for (size_t i = 0; Matches(scaling, "Mul") && i < 2; ++i) {
    FlatNode* transpose = editor.Producer(scaling->inputs[i]);
    const Tensor factor = editor.Constant(scaling->inputs[1 - i]);
    if (factor.size() != 1 || factor.rank() > 1 ||
        !KeepsMatricesContiguous(PermutationOf(transpose)) ||
        editor.SoleReader(scaling->inputs[i]) != scaling)
      continue;
    // The two nodes exchange places, and the value between them is a new one.
    const ValueId scaled = editor.NewValue("", editor.TypeOf(scaling->outputs[0]));
    FlatNode early = *scaling;
    early.inputs[i] = transpose->inputs[0];
    early.outputs = {scaled};
    FlatNode late = *transpose;
    late.inputs = {scaled};
    late.outputs = scaling->outputs;
    editor.Replace(*transpose, std::move(early));
    return editor.Replace(*scaling, std::move(late));
  }
}

}  // namespace

bool MergeTransposes(Editor& editor) {
  const bool changed = editor.ForEachNode([&](FlatNode& node) {
    Permutation order = PermutationOf(&node);
    const FlatNode* before = order.empty() ? nullptr : editor.Producer(node.inputs[0]);
    const Permutation first = PermutationOf(before);
    if (first.empty() || first.size() != order.size()) return false;
    for (int64_t& axis : order) axis = first[static_cast<size_t>(axis)];
    editor.Replace(node, std::ranges::is_sorted(order)
                             ? MakeNode(node, "Identity", before->inputs, node.outputs[0])
                             : MakeNode(node, "Transpose", before->inputs, node.outputs[0],
                                        {{"perm", order}}));
    return true;
  });
  if (changed) {
    RemoveNoOps(editor);
    MergeDuplicates(editor);
  }
  return changed;
}

bool FoldTransposesIntoProducts(Editor& editor) {
  return editor.ForEachNode([&](FlatNode& node) {
    bool changed = false;
    for (size_t i = 0; node.Is("MatMul") && i < 2; ++i) {
      ScaleBeforeTransposing(editor, editor.Producer(node.inputs[i]));
      const FlatNode* transpose = editor.Producer(node.inputs[i]);
      const Permutation order = PermutationOf(transpose);
      if (!KeepsMatricesContiguous(order)) continue;
      FlatNode product = node;
      product.inputs[i] = transpose->inputs[0];
      EditFusion(product, [&](Fusion& fusion) { fusion.permutations[i] = order; });
      editor.Replace(node, std::move(product));
      changed = true;
    }
    return changed;
  });
}

}  // namespace lanewise
