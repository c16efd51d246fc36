#include "runtime/rewrites/editor.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "dispatch/elementwise/elementwise.h"
#include "lanewise/version.h"
#include "opset/schema/registry.h"
#include "runtime/graph/dead_nodes.h"
#include "runtime/graph/prepare_node.h"

namespace lanewise {

void Editor::Compact() {
  RemoveDeadNodes(model_);
  uses_ = UseIndex(model_);
}

PartialShape Editor::ShapeOf(ValueId value) const {
  if (value == kNoValue) return std::nullopt;
  const FlatValue& known = model_.values[value];
  return known.constant.defined() ? PartialShape(known.constant.shape()) : known.shape;
}

std::optional<double> Editor::Scalar(ValueId value) const {
  const Tensor constant = Constant(value);
  return constant.defined() && constant.rank() == 0 ? std::optional(ScalarValue(device_, constant))
                                                    : std::nullopt;
}

FlatNode* Editor::Producer(ValueId value) const {
  const UseIndex::Origin origin = uses_.OriginOf(value);
  return origin.graph == graph_ ? origin.node : nullptr;
}

FlatNode* Editor::Producer(ValueId value, std::string_view op,
                           std::initializer_list<std::string_view> attributes) const {
  FlatNode* node = Producer(value);
  return Matches(node, op, attributes) ? node : nullptr;
}

std::vector<FlatNode*> Editor::Readers(ValueId value, size_t count) const {
  std::vector<FlatNode*> readers;
  if (ReadCount(value) != count) return readers;
  for (const UseIndex::Use& use : uses_.UsesOf(value)) {
    if (use.reader == nullptr || use.graph != graph_) return {};
    readers.push_back(use.reader);
  }
  return readers;
}

FlatNode* Editor::SoleReader(ValueId value) const {
  const std::vector<FlatNode*> readers = Readers(value, 1);
  return readers.empty() ? nullptr : readers[0];
}

std::vector<int64_t> Editor::ReducedAxes(const FlatNode& node) const {
  const bool is_input = node.inputs.size() > 1;
  if (is_input != (node.opset >= 18) || is_input == node.attributes.contains("axes")) return {};
  std::vector<int64_t> axes = AttributeOr<std::vector<int64_t>>(node.attributes, "axes", {})
                                  .value_or(std::vector<int64_t>());
  if (const Tensor list = is_input ? Constant(node.inputs[1]) : Tensor();
      list.defined() && list.rank() <= 1)
    axes.assign(list.values<int64_t>().begin(), list.values<int64_t>().end());
  if (const PartialShape shape = ShapeOf(node.inputs[0])) {
    for (int64_t& axis : axes) {
      if (axis >= 0 && std::cmp_less(axis, shape->rank()))
        axis -= static_cast<int64_t>(shape->rank());
    }
  }
  return axes;
}

PreparedNode Editor::PrepareElementwise(const FlatNode& node) const {
  if (!node.traits().elementwise) return {};
  PreparedNode prepared = PrepareNode(model_, device_, node, true);
  const ElementwiseWork* work = prepared.routine.elementwise.get();
  const auto has_fault = [](const ElementwiseProgram::Instruction& instruction) {
    return !instruction.fault.empty();
  };
  if (work == nullptr || (kIntegerTypes.contains(TypeOf(node.outputs[0])) &&
                          std::ranges::any_of(work->program.instructions, has_fault)))
    return {};
  return prepared;
}

ValueId Editor::NewValue(std::string name, ElementType type) {
  model_.values.push_back({std::move(name), type, ValueKind::kTensor});
  return model_.values.size() - 1;
}

ValueId Editor::NewConstant(Tensor tensor) {
  const ValueId id = NewValue("", tensor.type());
  model_.values[id].constant = std::move(tensor);
  return id;
}

void Editor::Replace(FlatNode& place, FlatNode node) {
  FlatGraph* graph = uses_.OriginOf(place.outputs.front()).graph;
  FlatNode old = std::exchange(place, std::move(node));
  for (const ValueId output : old.outputs) uses_.SetOrigin(output, {});
  for (const ValueId output : place.outputs) uses_.SetOrigin(output, {graph, &place});
  for (size_t i = 0; i < place.inputs.size(); ++i) {
    if (place.inputs[i] != kNoValue) uses_.AddRead({graph, &place, i});
  }
  Release(std::move(old.inputs));
}

void Editor::Erase(FlatNode& node) {
  for (const ValueId output : node.outputs) {
    if (uses_.OriginOf(output).node == &node) uses_.SetOrigin(output, {});
  }
  Release(std::exchange(node, {}).inputs);
}

void Editor::Redirect(ValueId from, ValueId to) {
  const std::vector<UseIndex::Use> uses = uses_.UsesOf(from);
  for (const UseIndex::Use& use : uses) {
    use.value() = to;
    uses_.AddRead(use);
  }
  Release(std::vector(uses.size(), from));
}

void Editor::Release(std::vector<ValueId> values) {
  while (!values.empty()) {
    const ValueId value = values.back();
    values.pop_back();
    if (value == kNoValue || uses_.DropRead(value) != 0) continue;
    model_.values[value].constant = {};
    // A node with subgraphs is left to Compact, and a custom operator may have effects of its own.
    FlatNode* producer = uses_.OriginOf(value).node;
    if (producer == nullptr || producer->definition == nullptr || !producer->subgraphs.empty() ||
        std::ranges::any_of(producer->outputs,
                            [&](ValueId output) { return ReadCount(output) != 0; }))
      continue;
    for (const ValueId output : producer->outputs) uses_.SetOrigin(output, {});
    const FlatNode dead = std::exchange(*producer, {});
    values.insert(values.end(), dead.inputs.begin(), dead.inputs.end());
  }
}

Tensor Editor::Evaluate(std::string_view op, const std::vector<Tensor>& inputs,
                        const Attributes& attributes) const {
  std::vector<NodeSetup::Input> types;
  std::vector<const Tensor*> pointers;
  for (const Tensor& input : inputs) {
    types.push_back({input.type()});
    pointers.push_back(&input);
  }
  NodeSetup setup(device_, kNewestOnnxOpset, attributes, std::move(types), {inputs[0].type()});
  Tensor result;
  FindOperator("", op)->PrepareRoutine(setup).run(
      RoutineCall(device_, pointers, std::array{&result}));
  return result;
}

Tensor Editor::Widened(const Tensor& constant) const {
  if (!constant.defined()) return constant;
  Tensor scratch;
  return Converter(device_.kernels(), constant.type(), ComputeType(constant.type()))(
      device_, constant, scratch);
}

FlatNode MakeNode(const FlatNode& origin, std::string_view op, std::vector<ValueId> inputs,
                  ValueId output, Attributes attributes) {
  return {.label = origin.label,
          .op_type = std::string(op),
          .opset = kNewestOnnxOpset,
          .inputs = std::move(inputs),
          .outputs = {output},
          .attributes = std::move(attributes),
          .definition = FindOperator("", op)};
}

FlatNode Redefined(FlatNode node, const OperatorDefinition& definition,
                   std::vector<ValueId> inputs) {
  node.definition = &definition;
  node.domain = definition.domain;
  node.inputs = std::move(inputs);
  return node;
}

bool Matches(const FlatNode* node, std::string_view op,
             std::initializer_list<std::string_view> attributes) {
  return node != nullptr && node->Is(op) && node->subgraphs.empty() &&
         std::ranges::all_of(node->attributes, [&](const auto& attribute) {
           return attribute.first.starts_with("__") ||
                  std::ranges::find(attributes, attribute.first) != attributes.end();
         });
}

Permutation PermutationOf(const FlatNode* node) {
  if (!Matches(node, "Transpose", {"perm"})) return {};
  Permutation order =
      AttributeOr<Permutation>(node->attributes, "perm", {}).value_or(Permutation());
  Permutation identity(std::min(order.size(), kMaxRank));
  std::iota(identity.begin(), identity.end(), 0);
  return std::ranges::is_permutation(order, identity) ? order : Permutation();
}

size_t AppendInput(FlatNode& node, ValueId input) {
  node.inputs.resize(std::max(node.inputs.size(), node.definition->declaration.inputs.max),
                     kNoValue);
  node.inputs.push_back(input);
  return node.inputs.size() - 1;
}

FlatNode TakingOver(FlatNode node, const FlatNode& reader) {
  node.label += " with " + reader.label;
  node.fused_types += "+" + reader.op_type;
  node.outputs = reader.outputs;
  node.once_per_shape = reader.once_per_shape;
  return node;
}

}  // namespace lanewise
