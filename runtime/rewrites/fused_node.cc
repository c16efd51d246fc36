#include "runtime/rewrites/fused_node.h"

#include <utility>

#include "opset/schema/registry.h"
#include "runtime/graph/prepare_node.h"

namespace lanewise {

FusedNodeBuilder::FusedNodeBuilder(Editor& editor, std::vector<FlatNode*> members,
                                   std::vector<PreparedNode> prepared)
    : editor_(editor), members_(std::move(members)) {
  const auto maker_of = [&](ValueId value) {
    return static_cast<size_t>(
        std::ranges::find(members_, value, [](const FlatNode* node) { return node->outputs[0]; }) -
        members_.begin());
  };
  while (prepared.size() < members_.size())
    prepared.push_back(
        PrepareNode(editor.model(), editor.device(), *members_[prepared.size()], true));
  for (const PreparedNode& member : prepared) {
    for (const ValueId input : member.inputs) {
      if (input != kNoValue && maker_of(input) == members_.size() &&
          PositionOf(input) == inputs_.size())
        inputs_.push_back(input);
    }
  }
  for (size_t i = 0; i < members_.size(); ++i) {
    std::vector<size_t> slots;
    for (const ValueId input : prepared[i].inputs) {
      const size_t maker = maker_of(input);
      slots.push_back(input == kNoValue          ? RoutineSequence::kNoSlot
                      : maker == members_.size() ? PositionOf(input)
                                                 : inputs_.size() + maker);
    }
    routines_.push_back({members_[i]->label, std::move(prepared[i].routine), std::move(slots),
                         editor.TypeOf(members_[i]->outputs[0])});
  }
}

void FusedNodeBuilder::Replace(std::string_view fused_operator, Fusion fusion) {
  FlatNode fused{.label = members_[0]->label,
                 .op_type = members_[0]->op_type,
                 .inputs = inputs_,
                 .definition = &FusedOperator(fused_operator),
                 .fused_types = members_[0]->fused_types,
                 .once_per_shape = members_.back()->once_per_shape};
  for (const FlatNode* member : std::span(members_).subspan(1)) {
    fused.label += " with " + member->label;
    fused.fused_types += "+" + member->op_type + member->fused_types;
  }
  for (const FlatNode* member : members_) {
    if (fused.why_float.empty()) fused.why_float = member->why_float;
  }
  for (const size_t member : fusion.output_members)
    fused.outputs.push_back(members_[member]->outputs[0]);
  fusion.members = std::make_shared<const RoutineSequence>(std::move(routines_));
  fused.fusion = std::make_shared<const Fusion>(std::move(fusion));
  editor_.Replace(*members_.back(), std::move(fused));
  for (FlatNode* member : std::span(members_).first(members_.size() - 1)) editor_.Erase(*member);
}

}  // namespace lanewise
