// Fuses a Conv with the node before it, so that the image between them stays in the cache.
//
// The three Convs of an inverted residual block (1 x 1 widening, depthwise, 1 x 1 narrowing), or
// any two of them in that order, become a ConvChain. A Concat of channels and its Conv become a
// JoinedConv.
#include <algorithm>
#include <utility>
#include <vector>

#include "dispatch/window/conv.h"
#include "runtime/rewrites/fused_node.h"
#include "runtime/rewrites/rewrites.h"

namespace lanewise {
namespace {

enum class ConvRole : uint8_t { kNone, kWidens, kDepthwise, kNarrows };

// Undefined unless the node is a Conv whose routine will have ConvWork.
Tensor WeightsOfFusableConv(const Editor& editor, const FlatNode* node) {
  if (node == nullptr || !node->Is("Conv") || node->fusion == nullptr ||
      !node->fusion->channels_last || node->fusion->input_first || node->fusion->output_first)
    return {};
  Tensor weights = editor.Constant(node->inputs[1]);
  // Folding leaves float32 weights on a Conv of 16-bit floats too.
  if (editor.TypeOf(node->inputs[0]) != ElementType::kFloat32 ||
      weights.type() != ElementType::kFloat32)
    return {};
  return weights;
}

// A Conv's role in a chain, judged by its weights alone. ConvChain checks the windows when it runs.
ConvRole RoleOf(const Editor& editor, const FlatNode* node) {
  const Tensor weights = WeightsOfFusableConv(editor, node);
  if (!weights.defined() || weights.rank() != 4) return ConvRole::kNone;
  const Shape& shape = weights.shape();
  const int64_t groups = AttributeOr<int64_t>(node->attributes, "group", 1).value_or(0);
  if (groups > 1 && groups == shape[0] && shape[1] == 1) return ConvRole::kDepthwise;
  if (groups != 1 || shape[2] != 1 || shape[3] != 1) return ConvRole::kNone;
  return shape[0] > shape[1] ? ConvRole::kWidens : ConvRole::kNarrows;
}

// Whether a fusable Conv can gain from reading parts. Fusing any other would keep them alive
// longer.
bool ReadsParts(const Editor& editor, const FlatNode& conv, const Tensor& weights) {
  using List = std::vector<int64_t>;
  const int64_t groups = AttributeOr<int64_t>(conv.attributes, "group", 1).value_or(0);
  const List strides = AttributeOr<List>(conv.attributes, "strides", {}).value_or(List());
  const bool has_strides = std::ranges::any_of(strides, [](int64_t step) { return step != 1; });
  return groups > 0 && weights.rank() >= 3 &&
         ConvFilter::ReadsParts(
             editor.device(), weights, static_cast<size_t>(groups),
             has_strides ? ConvFilter::Use::kConstant : ConvFilter::Use::kConstantWithUnitStride);
}

}  // namespace

bool FuseConvChains(Editor& editor) {
  return editor.ForEachNode([&](FlatNode& node) {
    ConvRole role = RoleOf(editor, &node);
    if (role != ConvRole::kWidens && role != ConvRole::kDepthwise) return false;
    std::vector<FlatNode*> members{&node};
    while (role != ConvRole::kNarrows) {
      const ValueId result = members.back()->outputs[0];
      FlatNode* reader = editor.SoleReader(result);
      const ConvRole next = RoleOf(editor, reader);
      if (next <= role || reader->inputs[0] != result) break;
      members.push_back(reader);
      role = next;
    }
    if (members.size() == 1) return false;
    Fusion fusion{.channels_last = true, .output_members = {members.size() - 1}};
    FusedNodeBuilder(editor, std::move(members)).Replace("ConvChain", std::move(fusion));
    return true;
  });
}

bool FuseJoinedConvs(Editor& editor) {
  // The Conv may have a bias and addends.
  constexpr size_t kMostParts = RoutineSequence::kMostInputs - 1 - Fusion::kMostAddends;
  return editor.ForEachNode([&](FlatNode& conv) {
    const Tensor weights = WeightsOfFusableConv(editor, &conv);
    if (!weights.defined()) return false;
    FlatNode* concat = editor.Producer(conv.inputs[0], "Concat", {"axis"});
    if (concat == nullptr || concat->fusion == nullptr || !concat->fusion->channels_last ||
        concat->inputs.size() > kMostParts || editor.ReadCount(conv.inputs[0]) != 1)
      return false;
    const int64_t axis = AttributeOr<int64_t>(concat->attributes, "axis", 0).value_or(0);
    const bool joins_channels = axis == 1 || axis == 1 - static_cast<int64_t>(weights.rank());
    if (!joins_channels || !ReadsParts(editor, conv, weights)) return false;
    FusedNodeBuilder(editor, {concat, &conv})
        .Replace("JoinedConv", {.channels_last = true, .output_members = {1}});
    return true;
  });
}

}  // namespace lanewise
