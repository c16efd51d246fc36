#ifndef LANEWISE_RUNTIME_REWRITES_CHANNEL_AFFINE_H_
#define LANEWISE_RUNTIME_REWRITES_CHANNEL_AFFINE_H_

#include <optional>

#include "dispatch/elementwise/elementwise.h"
#include "runtime/rewrites/editor.h"

namespace lanewise {

// (y - mean) * factor + shift. Each is a list with an element for each channel, or undefined.
// They are in the compute type.
struct ChannelAffine {
  Tensor mean;
  Tensor factor;
  Tensor shift;
};

// Absent unless the node is a BatchNormalization for inference, whose operands are constant lists.
inline std::optional<ChannelAffine> AffineOfBatchNormalization(const Editor& editor,
                                                               const FlatNode& node) {
  if (!Matches(&node, "BatchNormalization", {"epsilon", "momentum", "training_mode"}) ||
      node.outputs.size() != 1)
    return std::nullopt;
  const std::optional<float> epsilon = AttributeOr<float>(node.attributes, "epsilon", 1e-5f);
  if (!epsilon || AttributeOr<int64_t>(node.attributes, "training_mode", 0) != 0)
    return std::nullopt;
  const ElementType type = ComputeType(editor.TypeOf(node.outputs[0]));
  const auto operand = [&](size_t i) { return editor.Widened(editor.Constant(node.inputs[i])); };
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    if (operand(i).type() != type || operand(i).rank() != 1 ||
        operand(i).shape() != operand(1).shape())
      return std::nullopt;
  }
  const Tensor deviation = editor.Evaluate(
      "Sqrt",
      {editor.Evaluate("Add", {operand(4), ScalarTensor(editor.device(), *epsilon, type)})});
  return ChannelAffine{operand(3), editor.Evaluate("Div", {operand(1), deviation}), operand(2)};
}

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_REWRITES_CHANNEL_AFFINE_H_
