#include <algorithm>
#include <vector>

#include "opset/schema/registry.h"
#include "runtime/rewrites/rewrites.h"

namespace lanewise {
namespace {

// What is the same in all runs whose inputs have the same shapes.
enum class Fixed : uint8_t { kNothing, kShape, kElements };

Fixed FixedOfOutputs(const FlatNode& node, const std::vector<Fixed>& fixed) {
  // The kernels that rewrites make take their shapes from their inputs' shapes.
  if ((node.definition == nullptr && !node.kernel) || !node.subgraphs.empty())
    return Fixed::kNothing;
  const Ports shaped_by = node.kernel ? Ports() : node.definition->shaped_by;
  Fixed least = Fixed::kElements;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Fixed input = node.inputs[i] == kNoValue ? Fixed::kElements : fixed[node.inputs[i]];
    least =
        std::min(least, input == Fixed::kShape && shaped_by.has_input(i) ? Fixed::kNothing : input);
  }
  return least == Fixed::kShape && (node.Is("Shape") || node.Is("Size")) ? Fixed::kElements : least;
}

}  // namespace

bool MarkShapeArithmetic(FlatModel& model, Device&) {
  FlatGraph& graph = model.graphs[FlatModel::kMainGraph];
  std::vector<Fixed> fixed;
  fixed.reserve(model.values.size());
  for (const FlatValue& value : model.values)
    fixed.push_back(value.constant.defined() ? Fixed::kElements : Fixed::kNothing);
  for (const ValueId input : graph.inputs) fixed[input] = Fixed::kShape;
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
