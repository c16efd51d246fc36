#include "runtime/rewrites/kernel_sequence.h"

#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "runtime/graph/prepare_node.h"

namespace lanewise {

KernelSequence::KernelSequence(Editor& editor, std::span<const FlatNode* const> nodes) {
  const auto maker_of = [&](ValueId value) {
    return std::ranges::find(nodes, value, [](const FlatNode* node) { return node->outputs[0]; });
  };
  std::vector<PreparedNode> prepared;
  for (const FlatNode* node : nodes) {
    for (const ValueId input :
         prepared.emplace_back(PrepareNode(editor.model(), editor.device(), *node, true)).inputs) {
      if (input != kNoValue && maker_of(input) == nodes.end() &&
          SlotOfInput(input) == inputs_.size())
        inputs_.push_back(input);
    }
  }
  for (size_t i = 0; i < nodes.size(); ++i) {
    Member& member = members_.emplace_back(Member{nodes[i]->label, std::move(prepared[i].kernel)});
    for (const ValueId input : prepared[i].inputs) {
      const auto maker = maker_of(input);
      member.inputs.push_back(input == kNoValue ? kNoSlot
                              : maker == nodes.end()
                                  ? SlotOfInput(input)
                                  : inputs_.size() + static_cast<size_t>(maker - nodes.begin()));
    }
  }
}

void KernelSequence::RunMember(Device& device, size_t member, Slots& slots) const {
  const Member& running = members_[member];
  std::array<const Tensor*, kMostInputs> inputs;
  for (size_t i = 0; i < running.inputs.size(); ++i)
    inputs[i] = running.inputs[i] == kNoSlot ? nullptr : &slots[running.inputs[i]];
  try {
    running.kernel.run(KernelCall(device, {inputs.data(), running.inputs.size()},
                                  std::array{&slots.result(member)}));
  } catch (const std::exception&) {
    RethrowAt(running.label);
  }
}

FlatNode KernelSequence::MakeFusedNode(std::span<const FlatNode* const> nodes,
                                       std::vector<ValueId> inputs, std::vector<ValueId> outputs,
                                       Kernel kernel) {
  FlatNode fused{.label = nodes[0]->label,
                 .op_type = nodes[0]->op_type,
                 .inputs = std::move(inputs),
                 .outputs = std::move(outputs)};
  for (const FlatNode* node : nodes.subspan(1)) {
    fused.label += " with " + node->label;
    fused.fused_types += "+" + node->op_type;
  }
  fused.kernel = std::make_shared<const Kernel>(std::move(kernel));
  fused.once_per_shape = nodes[0]->once_per_shape;
  return fused;
}

}  // namespace lanewise
