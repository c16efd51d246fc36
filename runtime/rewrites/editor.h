// What the rewrites share: who makes and who reads each value, and making nodes.
#ifndef LANEWISE_RUNTIME_REWRITES_EDITOR_H_
#define LANEWISE_RUNTIME_REWRITES_EDITOR_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/graph/flat_model.h"

namespace lanewise {

// Its index is of the model as it was when the editor was made. A rewrite overwrites the last node
// of a pattern and leaves the others to die, so the index can only overstate who reads a value.
class Editor {
 public:
  Editor(FlatModel& model, Device& device);

  // Returns whether visit(node) returned true for any.
  template <class Visit>
  bool ForEachNode(const Visit& visit) {
    bool changed = false;
    for (FlatGraph& graph : model_.graphs) {
      graph_ = &graph;
      for (FlatNode& node : graph.nodes) changed |= visit(node);
    }
    return changed;
  }

  Device& device() const { return device_; }
  FlatModel& model() const { return model_; }
  ElementType TypeOf(ValueId value) const { return model_.values[value].type; }
  // Rewrites that change the rounding keep to these, where they stay within it.
  bool IsWideFloat(ValueId value) const {
    return TypeOf(value) == ElementType::kFloat32 || TypeOf(value) == ElementType::kFloat64;
  }

  // These are null unless the node is in the graph being visited.
  FlatNode* Producer(ValueId value) const;
  // Also null unless it is that operator, with none but these attributes.
  FlatNode* Producer(ValueId value, std::string_view op,
                     std::initializer_list<std::string_view> attributes = {}) const;
  FlatNode* LastReader(ValueId value) const;
  // Also null if the value is read twice, or is a graph's output.
  FlatNode* SoleReader(ValueId value) const;
  size_t ReadCount(ValueId value) const {
    return value < uses_.size() ? uses_[value].reads : SIZE_MAX;
  }

  // Undefined unless it is constant.
  Tensor Constant(ValueId value) const {
    return value == kNoValue ? Tensor() : model_.values[value].constant;
  }
  // Of a constant of rank 0.
  std::optional<double> Scalar(ValueId value) const;
  // Of a node's "axes" as an attribute or as a constant second input; empty if it has neither.
  std::vector<int64_t> Axes(const FlatNode& node) const;
  // Null unless the node is elementwise and cannot fail on its elements.
  std::shared_ptr<const ElementwiseWork> WorkOf(const FlatNode& node) const;

  ValueId NewValue(std::string name, ElementType type);
  ValueId NewConstant(Tensor tensor);
  // Runs one operator of the newest opset, whose result has the type of its first input.
  Tensor Evaluate(std::string_view op, const std::vector<Tensor>& inputs,
                  const Attributes& attributes = {}) const;

 private:
  struct Uses {
    const FlatGraph* graph = nullptr;
    FlatNode* producer = nullptr;
    const FlatGraph* reader_graph = nullptr;
    FlatNode* reader = nullptr;
    size_t reads = 0;
  };

  FlatModel& model_;
  Device& device_;
  const FlatGraph* graph_ = nullptr;
  std::vector<Uses> uses_;
};

// Of the newest opset, under the label of the node that it serves.
FlatNode MakeNode(const FlatNode& origin, std::string_view op, std::vector<ValueId> inputs,
                  ValueId output, Attributes attributes = {});

// A pattern must not swallow a node whose attributes would have been refused.
bool Matches(const FlatNode* node, std::string_view op,
             std::initializer_list<std::string_view> attributes = {});

// Absent if the attribute is of another kind.
template <typename T>
std::optional<T> AttributeOf(const FlatNode& node, std::string_view name, T fallback) {
  const auto found = node.attributes.find(name);
  if (found == node.attributes.end()) return fallback;
  const T* value = std::get_if<T>(&found->second);
  return value != nullptr ? std::optional(*value) : std::nullopt;
}

// Empty unless the node is a Transpose with a valid perm.
Permutation PermutationOf(const FlatNode* node);

// The operand of a binary node beside `operand`.
inline ValueId OtherInput(const FlatNode& node, ValueId operand) {
  return node.inputs[node.inputs[0] == operand ? 1 : 0];
}

// Puts `node` in the place of `reader`, whose output and work it takes over.
FlatNode& TakeOver(FlatNode& node, FlatNode& reader);

// Changes a copy of the node's Fusion.
template <class Change>
void EditFusion(FlatNode& node, const Change& change) {
  Fusion fusion = node.fusion ? *node.fusion : Fusion();
  change(fusion);
  node.fusion = std::make_shared<const Fusion>(std::move(fusion));
}

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_REWRITES_EDITOR_H_
