// The layers that carry a state of fixed size from one call to the next.
#include <algorithm>
#include <cmath>

#include "dispatch/attention/causal_conv.h"
#include "dispatch/attention/linear_attention.h"
#include "opset/onnx/attention/attention_node.h"

namespace lanewise {
namespace {

// Both operators have their past state as this input, and their present one as output 1.
constexpr size_t kPastState = 3;

class CausalConvShape {
 public:
  explicit CausalConvShape(NodeSetup& node)
      : dilation_(node.opset() >= 29 ? node.Int("dilation", 1) : 1) {
    if (dilation_ < 1)
      FailModel("the attribute 'dilation' is ", dilation_, ", but must be positive");
  }

  size_t dilation() const { return static_cast<size_t>(dilation_); }

  // Checks all inputs.
  Dims StateDims(const ShapeCall& call) const {
    const Dims input = call.dims(0);
    const Dims weight = call.dims(1);
    if (input.rank() != 3) FailArgument("the input must have rank 3, but is ", input);
    if (weight.rank() != 3 || Differ(weight[0], input[1]) || Differ(weight[1], 1) || weight[2] == 0)
      FailArgument("the weight is ", weight,
                   ", but needs one filter with some taps for each channel of ", input);
    int64_t history = kUnknownDim;
    if (IsKnown(weight[2]) && __builtin_mul_overflow(weight[2] - 1, dilation_, &history))
      FailArgument("the dilation ", dilation_, " is too large for the weight ", weight);
    const Dims state{input[0], input[1], history};
    RequireShape(call, 2, "the bias", {input[1]});
    RequireShape(call, kPastState, "past_state", state);
    return state;
  }

 private:
  int64_t dilation_;
};

void InferCausalConv(NodeSetup& node, const ShapeCall& call, std::span<PartialShape> outputs) {
  outputs[0] = call.dims(0);
  outputs[1] = CausalConvShape(node).StateDims(call);
}

Routine PrepareCausalConv(NodeSetup& node) {
  const bool activates = node.Choice("activation", {"none", "silu", "swish"}) != 0;
  return {[rule = CausalConvShape(node),
           swish = activates ? node.kernels().FindElementwise("Swish", ElementType::kFloat32)
                             : nullptr](const RoutineCall& call) {
    const Tensor& input = call.input(0);
    Tensor& present = call.Output(1, input.type(), rule.StateDims(call));
    ConvolveCausally(call.device(), {.input = input,
                                     .weights = call.input(1),
                                     .bias = InputIfGiven(call, 2),
                                     .past = InputIfGiven(call, kPastState),
                                     .dilation = rule.dilation(),
                                     .swish = swish,
                                     .output = call.Output(0, input.type(), input.shape()),
                                     .present = present});
  }};
}

constexpr size_t kDecay = 4;
constexpr size_t kUpdateRate = 5;

constexpr TypeRelation kLinearAttention[] = {
    {relations::kSameElementType, Input(0) | Input(1) | Input(2) | InputsFrom(kDecay) | Output(0)},
    {relations::kSameElementType, Input(kPastState) | Output(1) | Output(2)},
};

// Without a past state, the states have the query's type. No TypeRelation can say that.
void LinkLinearAttention(ValueLinks& links) {
  const auto [inputs, outputs] = links.node();
  if (inputs.size() <= kPastState || inputs[kPastState] == kNoValue)
    links.ShareType(inputs[0], outputs[1]);
}

class LinearAttentionShape {
 public:
  // The dimensions that the inputs agree on.
  struct Sizes {
    int64_t batch;
    int64_t tokens;
    int64_t key_width;
    int64_t value_width;
  };

  explicit LinearAttentionShape(NodeSetup& node)
      : query_heads(node.Require<int64_t>("q_num_heads")),
        key_heads(node.Require<int64_t>("kv_num_heads")),
        heads(node.opset() >= 29 ? node.Int("v_num_heads", 0) : 0) {
    if (query_heads < 1 || key_heads < 1 || query_heads % key_heads != 0) {
      FailModel("q_num_heads is ", query_heads, " and kv_num_heads is ", key_heads,
                ", but both must be positive, and the first a multiple of the second");
    }
    if (heads != 0 && (heads < 0 || heads % key_heads != 0 || query_heads != key_heads)) {
      FailModel("v_num_heads is ", heads,
                ", but must be 0, or a positive multiple of equal numbers of query and key heads");
    }
    if (heads == 0) heads = key_heads;
  }

  // Checks all inputs.
  Sizes Measure(const ShapeCall& call) const {
    const int64_t key_width = HeadWidth(call.dims(0), query_heads, "the query");
    const Sizes sizes{call.dims(0)[0], call.dims(0)[1], key_width,
                      HeadWidth(call.dims(2), heads, "the value")};
    const auto for_each_token = [&](int64_t count) {
      return Dims{sizes.batch, sizes.tokens, count};
    };
    // An operand that may have `count` elements for each token, and otherwise has one for each
    // head.
    const auto require_gate = [&](size_t i, std::string_view name, int64_t count) {
      if (call.has_input(i) && !MayEqual(call.dims(i), for_each_token(count)))
        RequireShape(call, i, name, for_each_token(heads));
    };
    RequireShape(call, 1, "the key", for_each_token(DimProduct(key_heads, key_width)));
    RequireShape(call, 2, "the value", for_each_token(call.dims(2)[2]));
    RequireShape(call, kPastState, "past_state", OutputDims(sizes, 1));
    require_gate(kDecay, "decay", DimProduct(heads, key_width));
    require_gate(kUpdateRate, "beta", 1);
    return sizes;
  }

  Dims OutputDims(const Sizes& sizes, size_t output) const {
    const auto [batch, tokens, key_width, value_width] = sizes;
    if (output == 0) return {batch, tokens, DimProduct(std::max(heads, query_heads), value_width)};
    if (output == 1) return {batch, heads, key_width, value_width};
    return {batch, tokens, heads, key_width, value_width};
  }

  int64_t query_heads;
  int64_t key_heads;
  // Those of the values, which are also those of the state.
  int64_t heads;

 private:
  static int64_t HeadWidth(const Dims& packed, int64_t count, std::string_view name) {
    if (packed.rank() != 3 || packed[2] == 0 || (IsKnown(packed[2]) && packed[2] % count != 0))
      FailArgument(name, " is ", packed, ", but must have rank 3 and divide into ", count,
                   " heads that are not empty");
    return IsKnown(packed[2]) ? packed[2] / count : kUnknownDim;
  }
};

void InferLinearAttention(NodeSetup& node, const ShapeCall& call, std::span<PartialShape> outputs) {
  const LinearAttentionShape rule(node);
  const LinearAttentionShape::Sizes sizes = rule.Measure(call);
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = rule.OutputDims(sizes, i);
}

Routine PrepareLinearAttention(NodeSetup& node) {
  enum UpdateRule : uint8_t { kGatedDelta, kDelta, kGated };
  const size_t update = node.Choice("update_rule", {"gated_delta", "delta", "gated", "linear"});
  if (node.has_input(kDecay) != (update == kGatedDelta || update == kGated))
    FailModel(
        "decay must be given with the update rules 'gated' and 'gated_delta', and with no other");
  if (node.has_input(kUpdateRate) != (update == kGatedDelta || update == kDelta))
    FailModel(
        "beta must be given with the update rules 'delta' and 'gated_delta', and with no other");
  if (node.opset() < 29 && node.output_count() > 2)
    FailModel("'states' is not an output before opset 29");
  // It is only a hint for implementations that take several tokens at once.
  node.Ignore("chunk_size");
  return {[rule = LinearAttentionShape(node),
           scale = node.Float("scale", 0)](const RoutineCall& call) {
    const LinearAttentionShape::Sizes sizes = rule.Measure(call);
    const Tensor* past = InputIfGiven(call, kPastState);
    const auto output = [&](size_t i) -> Tensor& {
      const Tensor& model = i != 0 && past != nullptr ? *past : call.input(0);
      return call.Output(i, model.type(), rule.OutputDims(sizes, i));
    };
    AttendLinearly(call.device(),
                   {.heads = static_cast<size_t>(rule.heads),
                    .key_heads = static_cast<size_t>(rule.key_heads),
                    .query_heads = static_cast<size_t>(rule.query_heads),
                    .key_width = static_cast<size_t>(sizes.key_width),
                    .value_width = static_cast<size_t>(sizes.value_width),
                    .scale = scale != 0 ? scale
                                        : static_cast<float>(
                                              1 / std::sqrt(static_cast<double>(sizes.key_width))),
                    .query = call.input(0),
                    .key = call.input(1),
                    .value = call.input(2),
                    .decay = InputIfGiven(call, kDecay),
                    .beta = InputIfGiven(call, kUpdateRate),
                    .past = past,
                    .output = output(0),
                    .present = output(1),
                    .states = call.output_count() > 2 ? &output(2) : nullptr});
  }};
}

}  // namespace

OperatorList RecurrentOperators() {
  constexpr Traits kCarriesState = kPure.Updating(Input(kPastState) | Output(1));
  return {
      {{"CausalConvWithState", kFloat32OrHalfTypes, relations::kElementwise, {2, 4}, {2}},
       kCarriesState,
       InferCausalConv,
       PrepareCausalConv},
      {{"LinearAttention", kFloat32OrHalfTypes, kLinearAttention, {3, 6}, {2, 3}},
       kCarriesState,
       InferLinearAttention,
       PrepareLinearAttention,
       LinkLinearAttention},
  };
}

}  // namespace lanewise
