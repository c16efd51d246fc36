#include "opset/onnx/attention/rotary_embedding.h"

namespace lanewise {
namespace {

constexpr TypeRelation kRotaryRelations[] = {
    {relations::kSameElementType, Input(0) | Input(1) | Input(2) | Output(0)},
    {relations::kSameElementType, Input(3), kInt64Type},
    {relations::kSameShape, Input(0) | Output(0)},
};

Routine PrepareRotaryEmbedding(NodeSetup& node) {
  return {[heads = ReadHeadCount(node, "num_heads", false), turned = ReadRotaryDim(node),
           interleaved = node.Flag("interleaved")](const RoutineCall& call) {
    const Tensor& x = call.input(0);
    // The attribute counts only where the shape does not show the heads.
    const Dims dims = HeadDims(call, 0, "X", x.rank() == 4 ? 0 : heads);
    const bool has_ids = call.has_input(3);
    const Tensor& cos = call.input(1);
    const size_t pairs = CountRotaryPairs(cos, call.input(2), has_ids ? 2 : 3, dims[3],
                                          turned != 0 ? turned : dims[3]);
    if (std::cmp_not_equal(pairs, cos.shape().back()))
      FailArgument("cos_cache is ", cos, ", but must have ", pairs, " columns");
    // One sequence's positions, or its angles, may serve the whole batch.
    const Shape& by_token = has_ids ? call.input(3).shape() : cos.shape();
    if (by_token.rank() != (has_ids ? 2 : 3) || by_token[1] != dims[2] ||
        (by_token[0] != dims[0] && by_token[0] != 1)) {
      FailArgument(has_ids ? "position_ids" : "cos_cache", " is ", by_token,
                   ", but needs an entry for each token of ", x.shape());
    }
    RotateHeads(call.device(), {cos, call.input(2), pairs, interleaved},
                {.list = has_ids ? call.input(3).values<int64_t>().data() : nullptr,
                 .batch_step = by_token[0] == 1 ? 0 : dims[2]},
                HeadsOf(x, heads), HeadsOf(call.Output(0, x.type(), x.shape()), heads));
  }};
}

}  // namespace

size_t CountRotaryPairs(const Tensor& cos, const Tensor& sin, size_t rank, int64_t size,
                        int64_t turned) {
  if (cos.rank() != rank || sin.shape() != cos.shape())
    FailArgument("cos_cache and sin_cache must have one shape of rank ", rank, ", but are ", cos,
                 " and ", sin);
  const int64_t pairs = turned != 0 ? turned / 2 : cos.shape().back();
  if (turned % 2 != 0 || pairs > size / 2 || pairs > cos.shape().back()) {
    FailArgument("cannot turn ", turned != 0 ? Text(turned, " elements") : Text(pairs, " pairs"),
                 " in heads of ", size, " with the tables ", cos.shape());
  }
  return static_cast<size_t>(pairs);
}

int64_t ReadRotaryDim(NodeSetup& node) {
  const int64_t turned = node.Int("rotary_embedding_dim", 0);
  if (turned < 0 || turned % 2 != 0)
    FailModel("the attribute 'rotary_embedding_dim' is ", turned,
              ", but must be even, and 0 or more");
  return turned;
}

OperatorList RotaryEmbeddingOperators() {
  return {
      {{"RotaryEmbedding", kFloat32OrHalfTypes, kRotaryRelations, {3, 4}},
       kPure,
       Infer<FirstInputShape>,
       PrepareRotaryEmbedding},
  };
}

}  // namespace lanewise
