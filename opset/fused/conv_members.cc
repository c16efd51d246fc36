#include "opset/fused/conv_members.h"

#include <array>

#include "opset/onnx/window/conv_work.h"

namespace lanewise {

std::optional<ChainedConv> LayerOf(const RoutineSequence::Member& member, const RoutineCall& call,
                                   Dims& dims) try {
  const ConvWork& work = *member.routine.conv;
  const WindowGeometry geometry = work.rule.Measure(dims, work.weights);
  dims = geometry.result;
  std::array<const Tensor*, RoutineSequence::kMostInputs> inputs{};
  for (size_t i = 1; i < member.inputs.size(); ++i) {
    if (member.inputs[i] != RoutineSequence::kNoSlot) inputs[i] = &call.input(member.inputs[i]);
  }
  const RoutineCall own(call.device(), {inputs.data(), member.inputs.size()}, {});
  using enum FusedEpilogue::Room;
  std::optional<Epilogue> epilogue = work.epilogue.Whole(own, ChannelsLast(dims.from(0)).shape(),
                                                         own.has_input(2) ? kAllButBias : kAll);
  if (!epilogue || (own.has_input(2) && own.input(2).shape() != Shape{dims[1]}))
    return std::nullopt;
  if (own.has_input(2)) epilogue->finishing.bias = own.input(2).data();
  return ChainedConv{work.filter.get(), geometry.window, *epilogue};
} catch (const Error&) {
  RethrowAt(member.label);
}

void RunOneByOne(const RoutineSequence& sequence, const RoutineCall& call) {
  RoutineSequence::Slots slots(call);
  const size_t count = sequence.members().size();
  // An output that has memory already is written in place.
  slots.result(count - 1) = *call.outputs()[0];
  for (size_t i = 0; i < count; ++i) {
    sequence.RunMember(call.device(), i, slots);
    if (i > 0) slots.result(i - 1) = {};
  }
  call.Forward(0, slots.result(count - 1));
}

}  // namespace lanewise
