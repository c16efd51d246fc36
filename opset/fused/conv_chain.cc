// ConvChain: two or three Convs, each of which reads the one before. They run band by band where
// that pays, and else one by one. The bits are the same either way.
#include <array>
#include <optional>

#include "opset/fused/conv_members.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

// Returns false, and does nothing, if the members should run one by one.
bool RunInBands(const RoutineSequence& sequence, const RoutineCall& call) {
  const std::vector<RoutineSequence::Member>& members = sequence.members();
  const Tensor& input = call.input(members[0].inputs[0]);
  if (input.rank() != 4 || input.size() == 0) return false;
  Dims dims = ChannelsFirst(input.shape().dims());
  std::array<ChainedConv, kMostChainedConvs> layers;
  for (size_t i = 0; i < members.size(); ++i) {
    const std::optional<ChainedConv> layer = LayerOf(members[i], call, dims);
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
            if (!RunInBands(*sequence, call)) RunOneByOne(*sequence, call);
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
