// JoinedConv: a Concat of channels, and the Conv that reads it. Where that pays, the Conv reads the
// parts itself, and the joined image is never stored. The bits are the same either way.
#include <algorithm>
#include <array>
#include <optional>

#include "opset/fused/conv_members.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

// Returns false, and does nothing, if the members should run one by one.
bool RunOnParts(const RoutineSequence& sequence, const RoutineCall& call) {
  const std::vector<size_t>& slots = sequence.members().front().inputs;
  const Tensor& first = call.input(slots[0]);
  if (first.rank() < 3) return false;
  const auto pixels = [](const Tensor& part) { return part.shape().dims().first(part.rank() - 1); };
  std::array<const Tensor*, RoutineSequence::kMostInputs> parts;
  Dims dims = ChannelsFirst(first.shape().dims());
  dims[1] = 0;
  for (size_t i = 0; i < slots.size(); ++i) {
    const Tensor& part = call.input(slots[i]);
    if (part.size() == 0 || part.rank() != first.rank() ||
        !std::ranges::equal(pixels(part), pixels(first)))
      return false;
    parts[i] = &part;
    dims[1] += part.shape().back();
  }
  const std::optional<ChainedConv> layer = LayerOf(sequence.members().back(), call, dims);
  return layer && layer->filter->ConvolveParts(
                      call.device(), layer->window, {parts.data(), slots.size()}, layer->epilogue,
                      call.Output(0, first.type(), ChannelsLast(dims.from(0)).shape()));
}

Routine PrepareJoinedConv(NodeSetup& node) {
  const auto& sequence = node.fusion().members;
  return {[sequence](const RoutineCall& call) {
            if (!RunOnParts(*sequence, call)) RunOneByOne(*sequence, call);
          },
          nullptr, sequence->members().back().routine.method};
}

}  // namespace

OperatorList JoinedConvOperators() {
  return {
      {.declaration = {"JoinedConv", kAllTypes},
       .traits = kPure,
       .prepare = PrepareJoinedConv,
       .domain = kFusedDomain},
  };
}

}  // namespace lanewise
