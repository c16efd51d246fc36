// Marks the nodes whose results follow from the shapes of the inputs, so that a run can reuse them.
#include <algorithm>

#include "runtime/rewrites/rewrites.h"

namespace lanewise {
namespace {

// What is the same in all runs whose inputs have the same shapes.
enum class Fixed : uint8_t { kNothing, kShape, kElements };

Fixed FixedOfOutputs(const FlatNode& node, const std::vector<Fixed>& fixed) {
  if (node.definition == nullptr || !node.subgraphs.empty()) return Fixed::kNothing;
  const Traits traits = node.traits();
  Fixed least = traits.deterministic ? Fixed::kElements : Fixed::kShape;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Fixed input = node.inputs[i] == kNoValue ? Fixed::kElements : fixed[node.inputs[i]];
    if (input == Fixed::kNothing || (input == Fixed::kShape && traits.shaped_by.has_input(i)))
      return Fixed::kNothing;
    if (traits.reads.has_input(i)) least = std::min(least, input);
  }
  return least;
}

}  // namespace

bool MarkShapeArithmetic(Editor& editor) {
  FlatModel& model = editor.model();
  FlatGraph& graph = model.graphs[FlatModel::kMainGraph];
  std::vector<Fixed> fixed;
  fixed.reserve(model.values.size());
  for (const FlatValue& value : model.values)
    fixed.push_back(value.constant.defined() ? Fixed::kElements : Fixed::kNothing);
  for (const ValueId input : graph.inputs) {
    if (model.values[input].kind == ValueKind::kTensor) fixed[input] = Fixed::kShape;
  }
  bool changed = false;
  for (FlatNode& node : graph.nodes) {
    const Fixed outputs = FixedOfOutputs(node, fixed);
    for (const ValueId output : node.outputs) fixed[output] = outputs;
    node.once_per_shape = outputs == Fixed::kElements;
    changed |= node.once_per_shape;
  }
  return changed;
}

}  // namespace lanewise
