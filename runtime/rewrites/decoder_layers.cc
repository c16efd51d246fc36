// The steps of a language model's layer, fused into its products of blockwise weights. Each of them
// is so short for one token that a step of its own would be mostly overhead.
#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "opset/microsoft/blockwise_operand.h"
#include "opset/schema/registry.h"
#include "runtime/rewrites/rewrites.h"

namespace lanewise {
namespace {

bool IsBlockwiseProduct(const FlatNode* node) {
  return node != nullptr && (node->definition == &FusedOperator("GatedMatMulNBits") ||
                             (IsMicrosoft(node, "MatMulNBits") &&
                              InputOrNone(*node, NBitsInputs::kBlockOfDepth) == kNoValue));
}

// Whether `scale` is a constant list, with an element for each column of `rows`.
bool HasOneScaleForEachColumn(const Editor& editor, ValueId scale, ValueId rows) {
  const Tensor list = editor.Constant(scale);
  const PartialShape shape = editor.ShapeOf(rows);
  return list.rank() == 1 && list.size() != 0 && shape && shape->rank() != 0 &&
         shape->back() == list.shape()[0];
}

// Whether the node is a SkipSimplifiedLayerNormalization whose halves can both join products.
bool IsSplittable(const Editor& editor, const FlatNode& node) {
  if (!IsMicrosoft(&node, "SkipSimplifiedLayerNormalization") || InputOrNone(node, 3) != kNoValue ||
      !HasOneScaleForEachColumn(editor, node.inputs[2], node.inputs[0]) ||
      node.attributes.size() != node.attributes.count("epsilon") ||
      !AttributeOr<float>(node.attributes, "epsilon", 0))
    return false;
  for (size_t statistic = 1; statistic < std::min<size_t>(node.outputs.size(), 3); ++statistic) {
    if (editor.ReadCount(node.outputs[statistic]) != 0) return false;
  }
  const PartialShape skip = editor.ShapeOf(node.inputs[1]);
  const PartialShape input = editor.ShapeOf(node.inputs[0]);
  return skip && input && AlwaysEqual(*skip, *input) &&
         (IsBlockwiseProduct(editor.Producer(node.inputs[0])) ||
          IsBlockwiseProduct(editor.Producer(node.inputs[1])));
}

// The product that makes `value` for one reader, if it can be half of a gated one.
const FlatNode* HalfOfGate(const Editor& editor, ValueId value) {
  const FlatNode* node = editor.Producer(value);
  if (!IsMicrosoft(node, "MatMulNBits") || !IsBlockwiseProduct(node) ||
      editor.ReadCount(value) != 1 ||
      (node->fusion && (!node->fusion->addends.empty() || node->fusion->clamp)))
    return nullptr;
  return node;
}

bool HaveOneForm(const Editor& editor, const FlatNode& a, const FlatNode& b) {
  const auto is_equal = [&](const auto& attribute) {
    const std::optional own = AttributeOr<int64_t>(a.attributes, attribute.first, -1);
    return own && own == AttributeOr<int64_t>(b.attributes, attribute.first, -1);
  };
  // Zero points of a float type call for another method, and empty codes for no product at all.
  const auto is_ordinary = [&](const FlatNode& node) {
    const ValueId zero_points = InputOrNone(node, NBitsInputs::kZeroPoints);
    return (zero_points == kNoValue || !editor.IsFloat(zero_points)) &&
           editor.Constant(node.inputs[NBitsInputs::kCodes]).size() != 0;
  };
  return a.inputs[0] == b.inputs[0] && a.attributes.size() == b.attributes.size() &&
         std::ranges::all_of(a.attributes, is_equal) && is_ordinary(a) && is_ordinary(b);
}

}  // namespace

bool SplitSkipNormalizations(Editor& editor) {
  bool changed = false;
  for (FlatGraph& graph : editor.model().graphs) {
    editor.LookIn(graph);
    std::vector<bool> splits;
    for (const FlatNode& node : graph.nodes) splits.push_back(IsSplittable(editor, node));
    if (std::ranges::count(splits, true) == 0) continue;
    changed = true;
    auto is_split = splits.begin();
    for (FlatNode& node : std::exchange(graph.nodes, {})) {
      if (!*is_split++) {
        graph.nodes.push_back(std::move(node));
        continue;
      }
      const ValueId sum = node.outputs.size() > 3
                              ? node.outputs[3]
                              : editor.NewValue("", editor.TypeOf(node.inputs[0]));
      editor.model().values[sum].shape = editor.ShapeOf(node.inputs[0]);
      graph.nodes.push_back(MakeNode(node, "Add", {node.inputs[0], node.inputs[1]}, sum));
      graph.nodes.push_back(MakeNode(
          node, "RMSNormalization", {sum, node.inputs[2]}, node.outputs[0],
          {{"epsilon", AttributeOr<float>(node.attributes, "epsilon", 1e-12f).value_or(0)}}));
    }
  }
  return changed;
}

bool FuseGatedProducts(Editor& editor) {
  return editor.ForEachNode([&](FlatNode& gate) {
    if (!gate.traits().elementwise || gate.inputs.size() != 2 || gate.outputs.size() != 1)
      return false;
    const std::array halves{HalfOfGate(editor, gate.inputs[0]), HalfOfGate(editor, gate.inputs[1])};
    const ElementType type = editor.TypeOf(gate.outputs[0]);
    if (halves[0] == nullptr || halves[1] == nullptr ||
        !HaveOneForm(editor, *halves[0], *halves[1]) || editor.TypeOf(gate.inputs[0]) != type)
      return false;
    const auto work = editor.WorkOf(gate);
    if (!work || work->operands.size() != 2) return false;

    ProgramBuilder builder(editor.device().kernels());
    std::array values{builder.Input(type), builder.Input(type)};
    std::vector inputs{halves[0]->inputs[0]};
    for (size_t i = 0; i < halves.size(); ++i) {
      if (halves[i]->fusion && halves[i]->fusion->activation)
        values[i] = builder.Inline(*halves[i]->fusion->activation, {&values[i], 1})[0];
      for (size_t input = NBitsInputs::kCodes; input <= NBitsInputs::kBias; ++input)
        inputs.push_back(InputOrNone(*halves[i], input));
    }
    const std::array operands{values[work->operands[0]], values[work->operands[1]]};
    FlatNode fused = TakingOver(
        TakingOver(Redefined(*halves[0], FusedOperator("GatedMatMulNBits"), std::move(inputs)),
                   *halves[1]),
        gate);
    fused.fusion = std::make_shared<const Fusion>(
        Fusion{.gate = std::make_shared<const ElementwiseProgram>(
                   builder.Finish(builder.Inline(work->program, operands)))});
    editor.Replace(gate, std::move(fused));
    return true;
  });
}

bool FuseRowNorms(Editor& editor) {
  return editor.ForEachNode([&](FlatNode& product) {
    if (!IsBlockwiseProduct(&product) || editor.ReadCount(product.inputs[0]) != 1 ||
        editor.Constant(product.inputs[NBitsInputs::kCodes]).size() == 0)
      return false;
    const FlatNode* norm = editor.Producer(product.inputs[0]);
    const std::initializer_list<std::string_view> attributes{"axis", "epsilon", "stash_type"};
    if (!Matches(norm, "RMSNormalization", attributes) &&
        !Matches(norm, "SimplifiedLayerNormalization", attributes))
      return false;
    const ValueId rows = norm->inputs[0];
    const std::optional axis = AttributeOr<int64_t>(norm->attributes, "axis", -1);
    const std::optional epsilon = AttributeOr<float>(norm->attributes, "epsilon", 1e-5f);
    if (norm->outputs[0] != product.inputs[0] || !epsilon ||
        !HasOneScaleForEachColumn(editor, norm->inputs[1], rows) ||
        editor.TypeOf(rows) != editor.TypeOf(norm->outputs[0]) ||
        (axis != -1 && axis != static_cast<int64_t>(editor.ShapeOf(rows)->rank()) - 1))
      return false;
    FlatNode fused = product;
    fused.inputs[0] = rows;
    fused.fused_types = "+" + norm->op_type + fused.fused_types;
    const size_t scale =
        AppendInput(fused, editor.NewConstant(editor.Widened(editor.Constant(norm->inputs[1]))));
    EditFusion(fused, [&](Fusion& fusion) { fusion.row_norm = {scale, *epsilon}; });
    editor.Replace(product, std::move(fused));
    return true;
  });
}

}  // namespace lanewise
