// RotaryEmbedding as ONNX Runtime had it before ONNX, with its inputs in another order.
#include "opset/onnx/attention/rotary_embedding.h"

namespace lanewise {
namespace {

constexpr TypeRelation kMicrosoftRotary[] = {
    {relations::kSameElementType, Input(0) | Input(2) | Input(3) | Output(0)},
    {relations::kSameElementType, Input(1), kInt64Type},
    {relations::kSameShape, Input(0) | Output(0)},
};

Routine PrepareMicrosoftRotary(NodeSetup& node) {
  // These two have no effect in ONNX Runtime either.
  node.Ignore("scale");
  node.Ignore("is_packed_batching");
  return {[given_heads = ReadHeadCount(node, "num_heads", false), turned = ReadRotaryDim(node),
           interleaved = node.Flag("interleaved")](const RoutineCall& call) {
    const Tensor& x = call.input(0);
    const Tensor& ids = call.input(1);
    const Tensor& cos = call.input(2);
    int64_t heads = x.rank() == 3 ? given_heads : 0;
    // Without rotary_embedding_dim, a head is as wide as the tables can turn.
    if (x.rank() == 3 && turned == 0 && cos.rank() == 2 && cos.shape()[1] != 0)
      heads = x.shape()[2] / 2 / cos.shape()[1];
    const Dims dims = HeadDims(call, 0, "the input", heads);
    const size_t pairs =
        CountRotaryPairs(cos, call.input(3), 2, dims[3], turned != 0 ? turned : dims[3]);
    TokenPositions positions{.list = ids.values<int64_t>().data(), .batch_step = dims[2]};
    if (ids.rank() < 2 && ids.size() == 1) {
      positions = {.first = *positions.list};
    } else {
      RequireShape(call, 1, "position_ids", {dims[0], dims[2]});
    }
    RotateHeads(call.device(), {cos, call.input(3), pairs, interleaved}, positions,
                HeadsOf(x, heads), HeadsOf(call.Output(0, x.type(), x.shape()), heads));
  }};
}

}  // namespace

OperatorList MicrosoftRotaryOperators() {
  return {
      {.declaration = {"RotaryEmbedding", kFloat32OrHalfTypes, kMicrosoftRotary, {4}},
       .traits = kPure,
       .shape = Infer<FirstInputShape>,
       .prepare = PrepareMicrosoftRotary,
       .domain = kMicrosoftDomain},
  };
}

}  // namespace lanewise
