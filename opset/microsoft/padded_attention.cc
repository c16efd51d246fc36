#include "opset/microsoft/padded_attention.h"

#include "dispatch/interruption.h"
#include "opset/schema/axes.h"

namespace lanewise {

PaddedAttention::PaddedAttention(NodeSetup& node, const Inputs& inputs)
    : inputs_(inputs),
      steps_(node.kernels(), node.input_type(0),
             {.scale = node.Float("scale", 0),
              .masks = {node.has_input(inputs.padding_mask) ? ElementType::kFloat32
                                                            : ElementType::kUndefined,
                        TypeIfGiven(node, inputs.bias)}}),
      penalty_(node.Float("mask_filter_value", -10000)),
      is_causal_(node.Flag("unidirectional")) {}

int64_t PaddedAttention::CountPast(const RoutineCall& call, int64_t length, int64_t fresh) const {
  if (!call.has_input(inputs_.past_length)) return length;
  const int64_t past = SoleInteger(call.input(inputs_.past_length), "past_sequence_length");
  if (past < 0 || past > length - fresh)
    FailArgument("cannot write ", fresh, " tokens after ", past, " in a cache of ", length);
  return past;
}

Tensor PaddedAttention::PenaltiesOf(const RoutineCall& call, const Dims& scores) const {
  const Tensor& mask = call.input(inputs_.padding_mask);
  const std::span values = mask.values<int32_t>();
  const int64_t batch = scores[0];
  const int64_t keys = scores[3];
  // A mask that broadcasts along the keys would shift all scores alike, so it masks nothing.
  const bool is_even =
      keys != 1 && (mask.shape() == Shape{batch, 1} || mask.shape() == Shape{1, 1});
  const bool has_starts = mask.shape() == Shape{2 * batch};
  // The longest list goes on with offsets into packed sequences, which these are not.
  const bool has_ends =
      has_starts || mask.shape() == Shape{batch} || mask.shape() == Shape{3 * batch + 2};
  const bool by_query = mask.shape() == Shape{batch, scores[2], keys};
  if (!is_even && !has_ends && !by_query && mask.shape() != Shape{batch, keys}) {
    FailArgument("the mask is ", mask, ", but for the scores ", scores,
                 " it must be [batch], [2 * batch], [3 * batch + 2], [batch, keys] or [batch, "
                 "queries, keys]");
  }
  Tensor penalties = call.device().cache().Allocate(ElementType::kFloat32,
                                                    {batch, 1, by_query ? scores[2] : 1, keys});
  const std::span written = penalties.mutable_values<float>();
  ForEachWithChecks(written.size(), [&](size_t i) {
    bool is_kept = false;
    if (has_ends) {
      const size_t member = i / static_cast<size_t>(keys);
      const int64_t key = static_cast<int64_t>(i) % keys;
      is_kept = key < values[member] && (!has_starts || key >= values[values.size() / 2 + member]);
    } else {
      is_kept = is_even || values[i] > 0;
    }
    written[i] = is_kept ? 0 : penalty_;
  });
  return penalties;
}

void PaddedAttention::Run(const RoutineCall& call, const TokenHeads& q, const TokenHeads& k,
                          const TokenHeads& v, int64_t past, Tensor* scores) const {
  Tensor& output = call.Output(0, q.type, Shape{q.batch, q.tokens, q.heads * v.size});
  if (output.size() == 0) return;
  const Dims all{q.batch, q.heads, q.tokens, k.tokens};
  const Tensor* bias = InputIfGiven(call, inputs_.bias);
  if (bias != nullptr && !MayBroadcastTo(bias->shape().dims(), all))
    FailArgument("attention_bias is ", *bias, ", which does not broadcast to the scores, ", all);
  const Tensor penalties = call.has_input(inputs_.padding_mask) ? PenaltiesOf(call, all) : Tensor();
  Attention attention = steps_.Of(q, k, v, {penalties.defined() ? &penalties : nullptr, bias});
  const Attention::Sequence sequence{k.tokens, past};
  attention.sequences = {&sequence, 1};
  // As in ONNX Runtime, a single query sees all keys, even those of another sequence.
  if (is_causal_ && q.tokens > 1) attention.after = 0;
  Attend(call.device(), attention, HeadsOf(output, q.heads));
  if (scores != nullptr && scores->size() != 0)
    WriteScores(call.device(), attention, ScoreStage::kBeforeSoftmax, *scores);
}

}  // namespace lanewise
