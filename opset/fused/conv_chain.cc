// ConvChain: two or three Convs, each of which reads the one before. They run band by band where
// that pays, and else one by one. The bits are the same either way.
#include <array>
#include <memory>
#include <optional>

#include "dispatch/window/conv_chain.h"
#include "opset/fused/routine_sequence.h"
#include "opset/onnx/window/conv_work.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

// Describes one member to the driver, given its input's `dims`, and updates `dims` to its result's.
// Absent if the member's operands do not suit the driver.
std::optional<ChainedConv> LayerOf(const RoutineSequence::Member& member, const RoutineCall& call,
                                   Dims& dims) {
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
}

// Returns false, and does nothing, if the members should run one by one.
bool RunInBands(const RoutineSequence& sequence, const RoutineCall& call) {
  const std::vector<RoutineSequence::Member>& members = sequence.members();
  const Tensor& input = call.input(members[0].inputs[0]);
  if (input.rank() != 4 || input.size() == 0) return false;
  Dims dims = ChannelsFirst(input.shape().dims());
  std::array<ChainedConv, kMostChainedConvs> layers;
  for (size_t i = 0; i < members.size(); ++i) {
    std::optional<ChainedConv> layer;
    try {
      layer = LayerOf(members[i], call, dims);
    } catch (const Error&) {
      RethrowAt(members[i].label);
    }
    if (!layer || (i + 1 < members.size() && layer->epilogue.finishing.residual != nullptr))
      return false;
    layers[i] = *layer;
  }
  const auto used = std::span(layers).first(members.size());
  if (!ChainPays(call.device(), used)) return false;
  ConvolveChain(call.device(), used, input,
                call.Output(0, input.type(), ChannelsLast(dims.from(0)).shape()));
  return true;
}

Routine PrepareConvChain(NodeSetup& node) {
  return {[sequence = node.fusion().members](const RoutineCall& call) {
            if (RunInBands(*sequence, call)) return;
            RoutineSequence::Slots slots(call);
            const size_t count = sequence->members().size();
            for (size_t i = 0; i < count; ++i) {
              sequence->RunMember(call.device(), i, slots);
              if (i > 0) slots.result(i - 1) = {};
            }
            call.Forward(0, slots.result(count - 1));
          },
          nullptr, "band by band"};
}

}  // namespace

OperatorList ConvChainOperators() {
  return {
      {.declaration = {"ConvChain", kAllTypes},
       .traits = kPure,
       .prepare = PrepareConvChain,
       .domain = kFusedDomain},
  };
}

}  // namespace lanewise
