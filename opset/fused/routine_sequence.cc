#include "opset/fused/routine_sequence.h"

namespace lanewise {

void RoutineSequence::RunMember(Device& device, size_t member, Slots& slots) const {
  const Member& running = members_[member];
  std::array<const Tensor*, kMostInputs> inputs;
  for (size_t i = 0; i < running.inputs.size(); ++i)
    inputs[i] = running.inputs[i] == kNoSlot ? nullptr : &slots[running.inputs[i]];
  try {
    running.routine.run(RoutineCall(device, {inputs.data(), running.inputs.size()},
                                    std::array{&slots.result(member)}));
  } catch (const std::exception&) {
    RethrowAt(running.label);
  }
}

}  // namespace lanewise
