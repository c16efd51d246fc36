// What the rewrites share: looking at a model, and changing it.
#ifndef LANEWISE_RUNTIME_REWRITES_EDITOR_H_
#define LANEWISE_RUNTIME_REWRITES_EDITOR_H_

#include <initializer_list>
#include <optional>
#include <vector>

#include "core/attributes.h"
#include "runtime/graph/prepare_node.h"
#include "runtime/graph/use_index.h"

namespace lanewise {

// Changes a model, and keeps an exact index of who reads each value. A node that an edit leaves
// unread is emptied at once, and so is an unread constant. Compact() removes the empty nodes.
class Editor {
 public:
  Editor(FlatModel& model, Device& device) : model_(model), device_(device), uses_(model) {}

  Device& device() const { return device_; }
  FlatModel& model() const { return model_; }

  // Returns whether visit(node) returned true for any.
  template <class Visit>
  bool ForEachNode(const Visit& visit) {
    bool changed = false;
    for (FlatGraph& graph : model_.graphs) {
      graph_ = &graph;
      for (FlatNode& node : graph.nodes) changed |= node.definition != nullptr && visit(node);
    }
    return changed;
  }

  // Removes dead nodes and rebuilds the index, which is stale after a pass has moved nodes.
  void Compact();

  // ---- Values.

  ElementType TypeOf(ValueId value) const { return model_.values[value].type; }
  bool IsFloat(ValueId value) const { return kFloatTypes.contains(TypeOf(value)); }
  PartialShape ShapeOf(ValueId value) const;
  // The value's tensor, which is undefined unless the value is constant.
  Tensor Constant(ValueId value) const {
    return value == kNoValue ? Tensor() : model_.values[value].constant;
  }
  // The number in a constant of rank 0. Absent for any other value.
  std::optional<double> Scalar(ValueId value) const;
  size_t ReadCount(ValueId value) const { return uses_.ReadCount(value); }

  // ---- Nodes. These find only nodes of the graph that ForEachNode is visiting, or LookIn names.

  void LookIn(const FlatGraph& graph) { graph_ = &graph; }

  FlatNode* Producer(ValueId value) const;
  // Also null unless it is that operator, with none but these attributes.
  FlatNode* Producer(ValueId value, std::string_view op,
                     std::initializer_list<std::string_view> attributes = {}) const;
  // Empty unless the value has exactly `count` reads, all by such nodes.
  std::vector<FlatNode*> Readers(ValueId value, size_t count) const;
  FlatNode* SoleReader(ValueId value) const;

  // The axes that a Reduce node names, as an attribute or as a constant input. They count from the
  // back if the rank is known. Empty if it names none, or they are not known.
  std::vector<int64_t> ReducedAxes(const FlatNode& node) const;
  // Null unless the node is elementwise and cannot fail on its elements.
  std::shared_ptr<const ElementwiseWork> WorkOf(const FlatNode& node) const {
    return PrepareElementwise(node).routine.elementwise;
  }
  // The prepared node whose routine holds WorkOf(node). Empty where that is null.
  PreparedNode PrepareElementwise(const FlatNode& node) const;

  // ---- Edits.

  ValueId NewValue(std::string name, ElementType type);
  ValueId NewConstant(Tensor tensor);
  // Puts `node` in the place of another, as the maker of its outputs.
  void Replace(FlatNode& place, FlatNode node);
  void Erase(FlatNode& node);
  // Has all that read `from` read `to` instead.
  void Redirect(ValueId from, ValueId to);

  // Runs one operator of the newest opset, whose result has the type of its first input.
  Tensor Evaluate(std::string_view op, const std::vector<Tensor>& inputs,
                  const Attributes& attributes = {}) const;
  // The constant, converted to its compute type.
  Tensor Widened(const Tensor& constant) const;

 private:
  // Drops one read of each value, and removes the nodes and constants that are then unread.
  void Release(std::vector<ValueId> values);

  FlatModel& model_;
  Device& device_;
  UseIndex uses_;
  const FlatGraph* graph_ = nullptr;
};

// A node of the newest opset, which errors name as they do `origin`.
FlatNode MakeNode(const FlatNode& origin, std::string_view op, std::vector<ValueId> inputs,
                  ValueId output, Attributes attributes = {});

// A copy of `node` that runs another operator. `lanewise explain` still shows the old name.
FlatNode Redefined(FlatNode node, const OperatorDefinition& definition,
                   std::vector<ValueId> inputs);

// Whether the node is that operator, with none but these attributes. A pattern must not swallow a
// node whose attributes would have been refused.
bool Matches(const FlatNode* node, std::string_view op,
             std::initializer_list<std::string_view> attributes = {});

// Whether the node is that operator of com.microsoft, in lanewise's own definition.
inline bool IsMicrosoft(const FlatNode* node, std::string_view op) {
  return node != nullptr && node->definition != nullptr && node->subgraphs.empty() &&
         node->definition->domain == kMicrosoftDomain && node->definition->declaration.name == op;
}

// Input i, or kNoValue if the node has fewer.
inline ValueId InputOrNone(const FlatNode& node, size_t i) {
  return i < node.inputs.size() ? node.inputs[i] : kNoValue;
}

// Empty unless the node is a Transpose with a valid perm.
Permutation PermutationOf(const FlatNode* node);

// The operand of a binary node beside `operand`.
inline ValueId OtherInput(const FlatNode& node, ValueId operand) {
  return node.inputs[node.inputs[0] == operand ? 1 : 0];
}

// A copy of `node` with the outputs of `reader`, for a caller that fuses the reader's work into it.
FlatNode TakingOver(FlatNode node, const FlatNode& reader);

// Appends an input after all that the operator declares, even omitted ones. Returns its position.
size_t AppendInput(FlatNode& node, ValueId input);

// Changes a copy of the node's Fusion.
template <class Change>
void EditFusion(FlatNode& node, const Change& change) {
  Fusion fusion = node.fusion ? *node.fusion : Fusion();
  change(fusion);
  node.fusion = std::make_shared<const Fusion>(std::move(fusion));
}

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_REWRITES_EDITOR_H_
