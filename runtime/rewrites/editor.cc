#include "runtime/rewrites/editor.h"

#include <algorithm>
#include <array>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "dispatch/elementwise/elementwise.h"
#include "lanewise/version.h"
#include "opset/schema/axes.h"
#include "opset/schema/registry.h"
#include "runtime/graph/prepare_node.h"

namespace lanewise {

Editor::Editor(FlatModel& model, Device& device)
    : model_(model), device_(device), uses_(model.values.size()) {
  for (FlatGraph& graph : model.graphs) {
    const auto note_read = [&](ValueId value, FlatNode* reader) {
      uses_[value].reader_graph = &graph;
      uses_[value].reader = reader;
      ++uses_[value].reads;
    };
    for (FlatNode& node : graph.nodes) {
      for (const ValueId input : node.inputs) {
        if (input != kNoValue) note_read(input, &node);
      }
      for (const ValueId output : node.outputs) {
        uses_[output].graph = &graph;
        uses_[output].producer = &node;
      }
    }
    for (const ValueId output : graph.outputs) note_read(output, nullptr);
  }
}

FlatNode* Editor::Producer(ValueId value) const {
  return value < uses_.size() && uses_[value].graph == graph_ ? uses_[value].producer : nullptr;
}

FlatNode* Editor::Producer(ValueId value, std::string_view op,
                           std::initializer_list<std::string_view> attributes) const {
  FlatNode* node = Producer(value);
  return Matches(node, op, attributes) ? node : nullptr;
}

FlatNode* Editor::LastReader(ValueId value) const {
  return value < uses_.size() && uses_[value].reader_graph == graph_ ? uses_[value].reader
                                                                     : nullptr;
}

FlatNode* Editor::SoleReader(ValueId value) const {
  FlatNode* reader = ReadCount(value) == 1 ? LastReader(value) : nullptr;
  return reader != nullptr && std::ranges::count(reader->inputs, value) == 1 ? reader : nullptr;
}

std::optional<double> Editor::Scalar(ValueId value) const {
  const Tensor constant = Constant(value);
  return constant.defined() && constant.rank() == 0 ? std::optional(ScalarValue(device_, constant))
                                                    : std::nullopt;
}

std::vector<int64_t> Editor::Axes(const FlatNode& node) const {
  if ((node.inputs.size() > 1) != (node.opset >= 18) ||
      (node.inputs.size() > 1) == node.attributes.contains("axes"))
    return {};
  if (node.inputs.size() == 1)
    return AttributeOf<std::vector<int64_t>>(node, "axes", {}).value_or(std::vector<int64_t>());
  const Tensor axes = Constant(node.inputs[1]);
  if (!axes.defined() || axes.rank() > 1) return {};
  return {axes.values<int64_t>().begin(), axes.values<int64_t>().end()};
}

std::shared_ptr<const ElementwiseWork> Editor::WorkOf(const FlatNode& node) const {
  // Others may pack weights when they are prepared.
  if (node.definition == nullptr ||
      (FindRow(node.op_type) == nullptr && !node.Is("Cast") && !node.Is("CastLike") &&
       !node.Is("Clip") && !node.Is("Sum") && !node.Is("Mean") && !node.Is("Shrink"))) {
    return nullptr;
  }
  auto work = PrepareNode(model_, device_, node, true).kernel.elementwise;
  const auto has_fault = [](const TileProgram::Instruction& instruction) {
    return !instruction.fault.empty();
  };
  if (!work || (kIntegerTypes.contains(TypeOf(node.outputs[0])) &&
                std::ranges::any_of(work->program.instructions, has_fault)))
    return nullptr;
  return work;
}

ValueId Editor::NewValue(std::string name, ElementType type) {
  model_.values.push_back({std::move(name), type});
  return model_.values.size() - 1;
}

ValueId Editor::NewConstant(Tensor tensor) {
  const ValueId id = NewValue("", tensor.type());
  model_.values[id].constant = std::move(tensor);
  return id;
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
  FindOperator("", op)->PrepareKernel(setup).run(
      KernelCall(device_, pointers, std::array{&result}));
  return result;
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
  Permutation order = AttributeOf<Permutation>(*node, "perm", {}).value_or(Permutation());
  Permutation identity(std::min(order.size(), kMaxRank));
  std::iota(identity.begin(), identity.end(), 0);
  return std::ranges::is_permutation(order, identity) ? order : Permutation();
}

FlatNode& TakeOver(FlatNode& node, FlatNode& reader) {
  node.label += " with " + reader.label;
  node.fused_types += "+" + reader.op_type;
  node.outputs = reader.outputs;
  reader = std::exchange(node, {});
  return reader;
}

}  // namespace lanewise
