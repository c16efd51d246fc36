// Rewrites a QDQ graph so that it stays in bytes.
//
// One walk notes the codes behind each dequantised value. An operator that can work on those codes
// does, and takes over the QuantizeLinear after it. A DequantizeLinear is dropped once nothing
// reads it, so any number of operators may share one. A DequantizeLinear and a QuantizeLinear
// cancel only if they have the same type, scale and zero point.

#include <algorithm>
#include <cmath>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "core/attributes.h"
#include "dispatch/elementwise/conversion.h"
#include "opset/fused/routine_sequence.h"
#include "opset/schema/registry.h"
#include "runtime/graph/prepare_node.h"
#include "runtime/rewrites/quantized_products.h"
#include "runtime/rewrites/rewrites.h"

namespace lanewise {

namespace {

class ByteKeeper {
 public:
  explicit ByteKeeper(Editor& editor) : editor_(editor) {}

  // Nodes come in running order. The editor still sees the graph as it was.
  void Visit(const FlatNode& node) {
    if (absorbed_.contains(&node)) return;
    if (IsDequantize(&node)) return VisitDequantize(node);
    if (IsQuantize(&node)) return VisitQuantize(node);
    if (IsMicrosoft(&node, "QLinearConcat") && ExpandQLinearConcat(node)) return;
    std::string_view why_float;
    if (IsProduct(node)) {
      auto fused = FuseQuantizedProduct(editor_, node, [&](ValueId value) { return Find(value); });
      if (auto* product = std::get_if<ProductOfBytes>(&fused))
        return Emit(std::move(product->node), product->absorbed);
      why_float = std::get<std::string_view>(fused);
    } else if (std::ranges::any_of(node.inputs,
                                   [&](ValueId input) { return Find(input) != nullptr; })) {
      if (MeasureCodes(node) || MoveCodes(node) || CombineCodes(node) || AverageCodes(node) ||
          ChooseCodes(node))
        return;
      why_float = WhyFloat(node);
    }
    for (const ValueId input : node.inputs) {
      if (const auto found = unusable_.find(input); found != unusable_.end())
        why_float = found->second;
    }
    nodes_.emplace_back(node).why_float = why_float;
  }

  std::vector<FlatNode> TakeNodes() { return std::move(nodes_); }

 private:
  const DequantizedValue* Find(ValueId value) const {
    const auto found = dequantized_.find(value);
    return found != dequantized_.end() ? &found->second : nullptr;
  }

  // Like Find, but null unless the value has one positive scale, and codes of `type` if given.
  const DequantizedValue* FindBytes(ValueId value,
                                    std::optional<ElementType> type = std::nullopt) const {
    const DequantizedValue* found = Find(value);
    return found != nullptr && PerTensor(editor_, found->coding) &&
                   type.value_or(found->coding.type) == found->coding.type
               ? found
               : nullptr;
  }

  bool AreSame(const Coding& a, const Coding& b) const {
    const std::optional<ByteQuantization> first = PerTensor(editor_, a);
    return first && first == PerTensor(editor_, b);
  }

  void Emit(FlatNode node, std::span<const FlatNode* const> absorbed) {
    for (const FlatNode* reader : absorbed) {
      // Preparing the node reports any wrong attribute, which would otherwise vanish with it.
      PrepareNode(editor_.model(), editor_.device(), *reader, false);
      absorbed_.insert(reader);
    }
    nodes_.push_back(std::move(node));
  }

  // Emits a node that reads codes already, and has it make those of `result`.
  bool EmitWithResult(FlatNode node, const QuantizedResult& result) {
    for (const FlatNode* reader : result.nodes) node = TakingOver(std::move(node), *reader);
    if (result.range) EditFusion(node, [&](Fusion& fusion) { fusion.code_range = result.range; });
    Emit(std::move(node), result.nodes);
    return true;
  }

  ValueId NewValueLike(ValueId value, std::string_view role, ElementType type) {
    return editor_.NewValue(Text(editor_.model().values[value].name, " (", role, ")"), type);
  }

  // Emits an elementwise "Quantize" or "Dequantize", which errors name as they do `origin`.
  void EmitConversion(const FlatNode& origin, std::string_view op, ValueId from,
                      const Coding& coding, ValueId to) {
    FlatNode node = Redefined(MakeNode(origin, Text(op, "Linear"), {}, to), FusedOperator(op),
                              {from, coding.scale, coding.zero_point});
    nodes_.push_back(std::move(node));
  }

  void EmitDequantized(const FlatNode& origin, const DequantizedValue& value, ValueId floats) {
    dequantized_[floats] = value;
    const Coding& coding = value.coding;
    if (!coding.axis && coding.is_bytes())
      return EmitConversion(origin, "Dequantize", value.codes, coding, floats);
    nodes_.push_back(MakeNode(origin, "DequantizeLinear",
                              {value.codes, coding.scale, coding.zero_point}, floats,
                              {{"axis", static_cast<int64_t>(coding.axis.value_or(0))}}));
  }

  // The codes of a value under another coding. The two conversions become one table later.
  ValueId Recoded(const FlatNode& origin, const DequantizedValue& value, const Coding& coding) {
    if (AreSame(value.coding, coding)) return value.codes;
    const ValueId floats = NewValueLike(value.codes, "dequantised", ElementType::kFloat32);
    const ValueId codes = NewValueLike(value.codes, "requantised", coding.type);
    EmitConversion(origin, "Dequantize", value.codes, value.coding, floats);
    EmitConversion(origin, "Quantize", floats, coding, codes);
    return codes;
  }

  void VisitDequantize(const FlatNode& node) {
    const auto coding = CodingOf(editor_, node);
    if (const auto* why = std::get_if<std::string_view>(&coding)) {
      unusable_[node.outputs[0]] = *why;
      return nodes_.push_back(node);
    }
    PrepareNode(editor_.model(), editor_.device(), node, false);
    EmitDequantized(node, {node.inputs[0], std::get<Coding>(coding)}, node.outputs[0]);
  }

  void VisitQuantize(const FlatNode& node) {
    const auto found = CodingOf(editor_, node);
    const auto* coding = std::get_if<Coding>(&found);
    if (coding == nullptr || coding->axis) return nodes_.push_back(node);
    PrepareNode(editor_.model(), editor_.device(), node, false);
    if (const DequantizedValue* input = Find(node.inputs[0]);
        input != nullptr && AreSame(input->coding, *coding))
      return nodes_.push_back(MakeNode(node, "Identity", {input->codes}, node.outputs[0]));
    EmitConversion(node, "Quantize", node.inputs[0], *coding, node.outputs[0]);
  }

  // Codes have the shape of their values, so nothing need be dequantised to find that.
  bool MeasureCodes(const FlatNode& node) {
    if (!node.Is("Shape") && !node.Is("Size")) return false;
    nodes_.emplace_back(node).inputs[0] = Find(node.inputs[0])->codes;
    return true;
  }

  // An operator that only moves elements can move their codes, and they are dequantised after it.
  bool MoveCodes(const FlatNode& node) {
    const DequantizedValue* input = Find(node.inputs[0]);
    if (input == nullptr || !node.traits().moves_elements || node.traits().optional_outputs)
      return false;
    Coding coding = input->coding;
    if (coding.axis) {
      const Permutation order = PermutationOf(&node);
      const auto moved = std::ranges::find(order, static_cast<int64_t>(*coding.axis));
      if (moved == order.end()) return false;
      coding.axis = static_cast<size_t>(moved - order.begin());
    }
    FlatNode mover = node;
    mover.inputs[0] = input->codes;
    for (ValueId& output : mover.outputs) output = NewValueLike(output, "codes", coding.type);
    nodes_.push_back(mover);
    for (size_t i = 0; i < node.outputs.size(); ++i)
      EmitDequantized(node, {mover.outputs[i], coding}, node.outputs[i]);
    return true;
  }

  bool CombineCodes(const FlatNode& node) {
    const bool adds = Matches(&node, "Add");
    if (!adds && !Matches(&node, "Mul")) return false;
    const std::optional<QuantizedResult> result =
        FindQuantizedResult(editor_, node.outputs[0], true);
    if (!result) return false;
    const DequantizedValue* a = FindBytes(node.inputs[0], result->coding.type);
    const DequantizedValue* b = FindBytes(node.inputs[1], result->coding.type);
    if (a == nullptr || b == nullptr) return false;
    return EmitWithResult(
        Redefined(node, *FindOperator(kMicrosoftDomain, adds ? "QLinearAdd" : "QLinearMul"),
                  {a->codes, a->coding.scale, a->coding.zero_point, b->codes, b->coding.scale,
                   b->coding.zero_point, result->coding.scale, result->coding.zero_point}),
        *result);
  }

  bool AverageCodes(const FlatNode& node) {
    const bool is_global = Matches(&node, "GlobalAveragePool") &&
                           editor_.ShapeOf(node.inputs[0]).value_or(Dims()).rank() >= 3;
    if (!is_global && !node.Is("AveragePool")) return false;
    const std::optional<QuantizedResult> result =
        FindQuantizedResult(editor_, node.outputs[0], false);
    const DequantizedValue* x = result ? FindBytes(node.inputs[0], result->coding.type) : nullptr;
    if (!result || x == nullptr) return false;
    PrepareNode(editor_.model(), editor_.device(), node, false);
    return EmitWithResult(
        Redefined(node,
                  *FindOperator(kMicrosoftDomain,
                                is_global ? "QLinearGlobalAveragePool" : "QLinearAveragePool"),
                  {x->codes, x->coding.scale, x->coding.zero_point, result->coding.scale,
                   result->coding.zero_point}),
        *result);
  }

  // What a Pad fills in. Absent unless that is a constant number.
  std::optional<double> PaddingOf(const FlatNode& pad) const {
    if (pad.opset < 11) return std::nullopt;
    if (pad.inputs.size() < 3 || pad.inputs[2] == kNoValue) return 0;
    const std::optional<double> value = editor_.Scalar(pad.inputs[2]);
    return value && !std::isnan(*value) ? value : std::nullopt;
  }

  // These operators choose among values without arithmetic, and quantising keeps the values' order.
  // So they can choose among the codes of their result instead.
  bool ChooseCodes(const FlatNode& node) {
    const auto is = [&](std::string_view name, const char* value) {
      return AttributeOr<std::string>(node.attributes, name, "nearest") == value;
    };
    const bool picks = (node.Is("MaxPool") && node.outputs.size() == 1) ||
                       node.Is("GlobalMaxPool") ||
                       (node.Is("Resize") && is("mode", "nearest") &&
                        !is("coordinate_transformation_mode", "tf_crop_and_resize"));
    const std::optional<double> padding = node.Is("Pad") ? PaddingOf(node) : std::nullopt;
    if (!picks && !padding && !node.Is("Concat")) return false;
    const std::optional<QuantizedResult> result =
        FindQuantizedResult(editor_, node.outputs[0], false);
    const size_t count = node.Is("Concat") ? node.inputs.size() : 1;
    if (!result || !std::ranges::all_of(std::span(node.inputs).first(count),
                                        [&](ValueId input) { return FindBytes(input) != nullptr; }))
      return false;

    FlatNode chooser = node;
    for (ValueId& input : std::span(chooser.inputs).first(count))
      input = Recoded(node, *Find(input), result->coding);
    if (const auto quantization = PerTensor(editor_, result->coding); padding && quantization) {
      chooser.inputs.resize(std::max<size_t>(chooser.inputs.size(), 3), kNoValue);
      chooser.inputs[2] = editor_.NewConstant(
          ScalarTensor(editor_.device(), quantization->CodeOf(static_cast<float>(*padding)),
                       quantization->type));
    }
    return EmitWithResult(std::move(chooser), *result);
  }

  // Replaces a QLinearConcat by a plain Concat of recoded inputs, which can run channels last.
  bool ExpandQLinearConcat(const FlatNode& node) {
    PrepareNode(editor_.model(), editor_.device(), node, false);
    const auto coding_at = [&](size_t port) {
      return Coding{editor_.TypeOf(node.outputs[0]), node.inputs[port], node.inputs[port + 1]};
    };
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (i % 3 != 2 && editor_.Constant(node.inputs[i]).size() != 1) return false;
    }
    std::vector<ValueId> parts;
    for (size_t i = 2; i < node.inputs.size(); i += 3)
      parts.push_back(Recoded(node, {node.inputs[i], coding_at(i + 1)}, coding_at(0)));
    nodes_.push_back(Redefined(node, *FindOperator("", "Concat"), std::move(parts)));
    return true;
  }

  // Whether the node starts a chain of elementwise nodes from one tensor of bytes to another, which
  // becomes a table.
  bool StartsTable(const FlatNode& node) const {
    const auto source = std::ranges::find_if(
        node.inputs, [&](ValueId input) { return FindBytes(input) != nullptr; });
    if (source == node.inputs.end()) return false;
    std::vector<ValueId> derived{*source};
    const auto is_determined = [&](ValueId input) {
      const DequantizedValue* dequantized = Find(input);
      return input == kNoValue || std::ranges::count(derived, input) != 0 ||
             editor_.Constant(dequantized != nullptr ? dequantized->codes : input).size() == 1;
    };
    for (const FlatNode* link = &node;
         link != nullptr && derived.size() <= RoutineSequence::kMostMembers;
         link = editor_.SoleReader(derived.back())) {
      if (IsQuantize(link)) return true;
      if (!link->traits().elementwise || !std::ranges::all_of(link->inputs, is_determined))
        return false;
      derived.push_back(link->outputs[0]);
    }
    return false;
  }

  std::string_view WhyFloat(const FlatNode& node) const {
    if (!editor_.IsFloat(node.outputs[0]) || StartsTable(node)) return "";
    if (!FindQuantizedResult(editor_, node.outputs[0], true))
      return "its result is not quantised next";
    return node.traits().elementwise
               ? "it is not a function of one tensor of bytes, nor a sum or a product of two"
               : "the operator has no form for bytes";
  }

  Editor& editor_;
  std::unordered_map<ValueId, DequantizedValue> dequantized_;
  // For each other result of a DequantizeLinear, why its codes cannot be used.
  std::unordered_map<ValueId, std::string_view> unusable_;
  std::unordered_set<const FlatNode*> absorbed_;
  std::vector<FlatNode> nodes_;
};

bool IsQuantizedNode(const FlatNode& node) {
  return node.traits().dequantizes || IsQuantize(&node) || node.Is("DynamicQuantizeLinear") ||
         (node.definition != nullptr && node.definition->declaration.name == "QLinearConcat");
}

}  // namespace

bool KeepInBytes(Editor& editor) {
  // No graph changes until all have been read, since that would outdate the editor's index.
  std::vector<std::pair<FlatGraph*, std::vector<FlatNode>>> rewritten;
  for (FlatGraph& graph : editor.model().graphs) {
    if (std::ranges::none_of(graph.nodes, IsQuantizedNode)) continue;
    editor.LookIn(graph);
    ByteKeeper keeper(editor);
    for (const FlatNode& node : graph.nodes) keeper.Visit(node);
    rewritten.emplace_back(&graph, keeper.TakeNodes());
  }
  for (auto& [graph, nodes] : rewritten) graph->nodes = std::move(nodes);
  return !rewritten.empty();
}

}  // namespace lanewise
