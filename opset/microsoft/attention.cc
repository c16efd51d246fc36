// Microsoft's Attention: one product that gives Q, K and V, and then their attention.
#include <algorithm>
#include <vector>

#include "dispatch/elementwise/conversion.h"
#include "opset/microsoft/padded_attention.h"
#include "opset/onnx/product/operands.h"

namespace lanewise {
namespace {

class ProjectedShape {
 public:
  enum Port : uint8_t { kTokens, kWeights, kBias, kMask, kPast, kScoreBias, kPastLength };

  explicit ProjectedShape(NodeSetup& node)
      : heads(ReadHeadCount(node, "num_heads")), is_fixed_(node.has_input(kPastLength)) {
    if (const auto* sizes = node.Find<std::vector<int64_t>>("qkv_hidden_sizes")) widths_ = *sizes;
    const auto fits = [&](int64_t width) {
      return width > 0 && width <= INT32_MAX && width % heads == 0;
    };
    if (!widths_.empty() &&
        (widths_.size() != 3 || widths_[0] != widths_[1] || !std::ranges::all_of(widths_, fits)))
      FailModel("qkv_hidden_sizes must be three multiples of num_heads, the first two equal");
    if (node.Flag("past_present_share_buffer") != is_fixed_ ||
        (is_fixed_ && !node.has_input(kPast)))
      FailModel("past_present_share_buffer goes with the inputs past and past_sequence_length");
  }

  // The sizes of a key's head and of a value's, for weights of that shape.
  std::array<int64_t, 2> HeadSizes(const Dims& weights) const {
    if (weights.rank() != 2) FailArgument("the weights must have rank 2, but are ", weights);
    const int64_t columns = weights[1];
    if (widths_.empty() && !IsKnown(columns)) return {kUnknownDim, kUnknownDim};
    const int64_t key = (widths_.empty() ? columns / 3 : widths_[1]) / heads;
    const int64_t value = widths_.empty() ? key : widths_[2] / heads;
    if (key == 0 || Differ(columns, heads * (2 * key + value)))
      FailArgument("the weights ", weights, " do not divide into Q, K and V with ", heads,
                   " heads");
    return {key, value};
  }

  // Checks the inputs, and gives the shapes of both outputs.
  std::array<Dims, 2> With(const ShapeCall& call, const Dims& weights, bool has_present) const {
    const auto [key, value] = HeadSizes(weights);
    RequireShape(call, kTokens, "the input", {kUnknownDim, kUnknownDim, weights[0]});
    RequireShape(call, kBias, "the bias", {weights[1]});
    const Dims x = call.dims(kTokens);
    const Dims cache{2, x[0], heads, kUnknownDim, key};
    RequireShape(call, kPast, "past", cache);
    if ((has_present || call.has_input(kPast)) && Differ(key, value))
      FailArgument("a cache needs K and V of one size, but they have ", key, " and ", value);
    const int64_t past = call.has_input(kPast) ? call.dims(kPast)[3] : 0;
    return {Dims{x[0], x[1], DimProduct(heads, value)},
            cache.With(3, PaddedAttention::PresentLength(is_fixed_, past, x[1]))};
  }

  int64_t heads;

 private:
  std::vector<int64_t> widths_;
  bool is_fixed_;
};

void InferProjectedAttention(NodeSetup& node, const ShapeCall& call,
                             std::span<PartialShape> outputs) {
  std::ranges::copy_n(ProjectedShape(node).With(call, call.dims(1), outputs.size() > 1).begin(),
                      std::ssize(outputs), outputs.begin());
}

class ProjectedAttention {
 public:
  using enum ProjectedShape::Port;

  explicit ProjectedAttention(NodeSetup& node)
      : shape_(node),
        operands_(node, {}),
        attention_(node, {kMask, kScoreBias, kPastLength}),
        widen_(node.kernels(), node.input_type(kTokens), ElementType::kFloat32) {
    if (node.Flag("do_rotary")) FailUnsupported("unsupported 'do_rotary': it is for GPUs");
    node.Ignore("rotary_embedding_dim");
  }

  void operator()(const RoutineCall& call) const {
    const Shape& weights = operands_.StoredShape(call, kWeights);
    const Dims cache = shape_.With(call, weights, call.output_count() > 1)[1];
    const auto [size, value_size] = shape_.HeadSizes(weights);
    const int64_t heads = shape_.heads;
    const Tensor projected = Project(call, weights[1]);
    const TokenHeads q = TokenHeads::OfTokens(projected, heads, size);
    std::array kv{TokenHeads::OfTokens(projected, heads, size, heads * size),
                  TokenHeads::OfTokens(projected, heads, value_size, 2 * heads * size)};
    const Tensor* past = InputIfGiven(call, kPast);
    const int64_t position =
        past != nullptr ? attention_.CountPast(call, past->shape()[3], q.tokens) : 0;
    Tensor present;
    if (past != nullptr || call.output_count() > 1) {
      present = OutputOrScratch(call, 1, q.type, cache.shape());
      for (size_t i = 0; i < kv.size(); ++i) {
        const auto half = [&](const Tensor& both) {
          return TokenHeads::OfHeads(both).Shifted(static_cast<int64_t>(i * both.size() / 2));
        };
        AppendToCache(call.device(), half(past != nullptr ? *past : present), kv[i], position,
                      half(present));
        kv[i] = half(present);
        kv[i].tokens = position + q.tokens;
      }
    }
    attention_.Run(call, q, kv[0], kv[1], position);
  }

 private:
  Tensor Project(const RoutineCall& call, int64_t columns) const {
    const Tensor& x = call.input(kTokens);
    Tensor projected = call.device().cache().Allocate(x.type(), WithDim(x.shape(), 2, columns));
    Tensor wide_bias;
    Epilogue epilogue;
    if (call.has_input(kBias))
      epilogue.finishing.bias = widen_(call.device(), call.input(kBias), wide_bias).data();
    operands_.Multiply(call, operands_.ViewOf(call, kTokens), operands_.ViewOf(call, kWeights),
                       epilogue, projected);
    return projected;
  }

  ProjectedShape shape_;
  ProductOperands operands_;
  PaddedAttention attention_;
  Converter widen_;
};

constexpr TypeRelation kProjectedAttention[] = {
    {relations::kSameElementType,
     Input(0) | Input(1) | Input(2) | Input(4) | Input(5) | kAllOutputs},
    {relations::kSameElementType, Input(3) | Input(6), {ElementType::kInt32}},
};

}  // namespace

OperatorList MicrosoftAttentionOperators() {
  return {
      {.declaration = {"Attention", kFloat32OrHalfTypes, kProjectedAttention, {2, 7}, {1, 2}},
       .traits =
           kPure.With(&Traits::optional_outputs).Updating(Input(ProjectedShape::kPast) | Output(1)),
       .shape = InferProjectedAttention,
       .prepare = [](NodeSetup& node) { return Routine{ProjectedAttention(node)}; },
       .domain = kMicrosoftDomain},
  };
}

}  // namespace lanewise
