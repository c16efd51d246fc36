#include "runtime/graph/prepare_node.h"
#include "runtime/rewrites/rewrites.h"

namespace lanewise {
namespace {

bool GivesItsInput(const Editor& editor, const FlatNode& node) {
  if (node.outputs.size() != 1 || node.inputs.empty()) return false;
  // A Dropout in training mode is an error that a run must report.
  if (node.Is("Dropout")) {
    const Tensor trains = editor.Constant(node.inputs.size() > 2 ? node.inputs[2] : kNoValue);
    return node.inputs.size() <= 2 || (trains.size() == 1 && !trains.values<bool>()[0]);
  }
  if (node.Is("Identity") || node.Is("Cast") || node.Is("CastLike"))
    return editor.TypeOf(node.inputs[0]) == editor.TypeOf(node.outputs[0]);
  if (!node.traits().view) return false;
  const PartialShape before = editor.ShapeOf(node.inputs[0]);
  const PartialShape after = editor.ShapeOf(node.outputs[0]);
  return before && after && AlwaysEqual(*before, *after);
}

}  // namespace

bool RemoveNoOps(Editor& editor) {
  return editor.ForEachNode([&](FlatNode& node) {
    if (!GivesItsInput(editor, node)) return false;
    // Preparing the node reports any wrong attribute, which would otherwise vanish with it.
    PrepareNode(editor.model(), editor.device(), node, false);
    editor.Redirect(node.outputs[0], node.inputs[0]);
    return true;
  });
}

}  // namespace lanewise
