// ONNX's Attention.
#include <algorithm>
#include <vector>

#include "opset/onnx/attention/attention_node.h"

namespace lanewise {
namespace {

constexpr TypeRelation kAttentionRelations[] = {
    {relations::kSameElementType,
     Input(0) | Input(1) | Input(4) | Output(0) | Output(1) | Output(3)},
    {relations::kSameElementType, Input(2) | Input(5) | Output(2)},
    {relations::kSameElementType, Input(3),
     kFloatTypes | kIntegerTypes | TypeSet{ElementType::kBool}},
    {relations::kSameElementType, Input(6), kInt64Type},
};

class AttentionShape {
 public:
  enum Port : uint8_t { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kKeyCounts };

  explicit AttentionShape(NodeSetup& node)
      : query_heads(ReadHeadCount(node, "q_num_heads", false)),
        key_heads(ReadHeadCount(node, "kv_num_heads", false)) {
    RequireTogether(node, kPastKey, kPastValue, "past_key and past_value");
    if (node.has_input(kKeyCounts) && node.opset() < 24)
      FailModel("nonpad_kv_seqlen is not an input before opset 24");
    if (node.has_input(kKeyCounts) && node.has_input(kPastKey))
      FailModel("nonpad_kv_seqlen may not be given with past_key");
  }

  // Checks all inputs, and gives the shapes of all four outputs.
  std::array<Dims, 4> operator()(const ShapeCall& call) const {
    const Dims q = HeadDims(call, kQuery, "Q", query_heads);
    const Dims k = HeadDims(call, kKey, "K", key_heads);
    const Dims v = HeadDims(call, kValue, "V", key_heads);
    if (Differ(q[0], k[0]) || Differ(q[3], k[3]) || !MayEqual(k.first(3), v.first(3)) ||
        (IsKnown(q[1]) && IsKnown(k[1]) && q[1] % k[1] != 0)) {
      FailArgument("as [batch, heads, tokens, size], Q is ", q, ", K is ", k, " and V is ", v,
                   ", which do not fit each other");
    }
    RequireShape(call, kPastKey, "past_key", k.With(2, kUnknownDim));
    const int64_t past = call.has_input(kPastKey) ? call.dims(kPastKey)[2] : 0;
    RequireShape(call, kPastValue, "past_value", v.With(2, past));
    RequireShape(call, kKeyCounts, "nonpad_kv_seqlen", {q[0]});
    const int64_t keys = DimSum(past, k[2]);
    const Dims scores = q.With(3, keys);
    if (call.has_input(kMask)) CheckMask(call.dims(kMask), scores);
    return {
        call.dims(kQuery).rank() == 4 ? q.With(3, v[3]) : Dims{q[0], q[2], DimProduct(q[1], v[3])},
        k.With(2, keys), v.With(2, keys), scores};
  }

  int64_t query_heads;
  int64_t key_heads;

 private:
  // The mask may leave out the last keys, which are then hidden.
  static void CheckMask(const Dims& mask, const Dims& scores) {
    const bool is_short = mask.rank() != 0 && mask.back() < scores[3];
    if (!MayBroadcastTo(mask, is_short ? scores.With(3, kUnknownDim) : scores))
      FailArgument("attn_mask is ", mask, ", which does not broadcast to the scores, ", scores);
  }
};

void InferAttention(NodeSetup& node, const ShapeCall& call, std::span<PartialShape> outputs) {
  std::ranges::copy_n(AttentionShape(node)(call).begin(), std::ssize(outputs), outputs.begin());
}

class AttentionRoutine {
 public:
  using enum AttentionShape::Port;

  explicit AttentionRoutine(NodeSetup& node)
      : shape_(node),
        steps_(StepsUpTo(node, kMasked)),
        before_(ReadWindow(node, "left_window_size")),
        after_(ReadWindow(node, "right_window_size")),
        stage_(node.Int("qk_matmul_output_mode", kScaled)),
        broadcasts_along_keys_(node.opset() < 24) {
    if (node.Flag("is_causal")) after_ = 0;
    if (node.Float("scale", 1) == 0) FailUnsupported("a 'scale' of 0 is unsupported");
    if (stage_ < kScaled || stage_ > kWeights)
      FailModel("the attribute 'qk_matmul_output_mode' is ", stage_, ", but must be from 0 to 3");
    if (node.output_count() > 3 && stage_ < kMasked) early_steps_ = StepsUpTo(node, stage_);
    // The softmax is always computed in the compute type, which is at least float32.
    node.Ignore("softmax_precision");
  }

  void operator()(const RoutineCall& call) const {
    const std::array<Dims, 4> shapes = shape_(call);
    const TokenHeads q = HeadsOf(call.input(kQuery), shape_.query_heads);
    std::array<Tensor, 2> caches;
    const TokenHeads k = WithPast(call, kKey, shapes[1], caches[0]);
    const TokenHeads v = WithPast(call, kValue, shapes[2], caches[1]);
    Tensor& output = call.Output(0, q.type, shapes[0]);
    Tensor* scores = call.output_count() > 3 ? &call.Output(3, q.type, shapes[3]) : nullptr;
    if (output.size() == 0) return;

    Attention attention = steps_.Of(q, k, v, {InputIfGiven(call, kMask)});
    const std::vector<Attention::Sequence> sequences = SequencesOf(call, q.tokens, k.tokens);
    attention.sequences = sequences;
    attention.before = before_;
    attention.after = after_;
    Attend(call.device(), attention, HeadsOf(output, q.heads));
    if (scores == nullptr || scores->size() == 0) return;
    WriteScores(call.device(), early_steps_ ? early_steps_->Of(q, k, v) : attention,
                stage_ == kWeights ? ScoreStage::kAfterSoftmax : ScoreStage::kBeforeSoftmax,
                *scores);
  }

 private:
  // The values of qk_matmul_output_mode.
  enum Stage : uint8_t { kScaled, kCapped, kMasked, kWeights };

  static ScoreSteps StepsUpTo(NodeSetup& node, int64_t stage) {
    ScoreSteps::Options options{.scale = node.Float("scale", 0)};
    if (stage >= kCapped) options.softcap = node.Float("softcap", 0);
    if (stage >= kMasked) options.masks[0] = TypeIfGiven(node, kMask);
    return {node.kernels(), node.input_type(kQuery), options};
  }

  static int64_t ReadWindow(NodeSetup& node, std::string_view name) {
    const int64_t size = node.opset() >= 25 ? node.Int(name, -1) : -1;
    if (size < -1)
      FailModel("the attribute ", Quoted(name), " is ", size, ", but must be -1 or more");
    return size == -1 ? Attention::kUnbounded : std::min(size, Attention::kUnbounded);
  }

  // The past and the new tokens of kKey or kValue. Their present output has the same number.
  TokenHeads WithPast(const RoutineCall& call, size_t input, const Dims& all, Tensor& cache) const {
    const TokenHeads fresh = HeadsOf(call.input(input), shape_.key_heads);
    const Tensor* past = InputIfGiven(call, kPastKey + input - kKey);
    if (past == nullptr && call.output_count() <= input) return fresh;
    cache = OutputOrScratch(call, input, fresh.type, all.shape());
    const TokenHeads present = TokenHeads::OfHeads(cache);
    AppendToCache(call.device(), past != nullptr ? TokenHeads::OfHeads(*past) : present, fresh,
                  present.tokens - fresh.tokens, present);
    return present;
  }

  std::vector<Attention::Sequence> SequencesOf(const RoutineCall& call, int64_t queries,
                                               int64_t keys) const {
    int64_t unmasked = keys;
    if (const Tensor* mask = InputIfGiven(call, kMask); mask != nullptr && mask->rank() != 0) {
      const int64_t columns = mask->shape().back();
      if (columns != 1 || !broadcasts_along_keys_) unmasked = std::min(keys, columns);
    }
    if (!call.has_input(kKeyCounts))
      return {{unmasked, call.has_input(kPastKey) ? call.input(kPastKey).shape()[2] : 0}};
    std::vector<Attention::Sequence> sequences;
    for (const int64_t count : call.input(kKeyCounts).values<int64_t>()) {
      if (count < 0 || count > keys)
        FailArgument("nonpad_kv_seqlen holds ", count, ", but K has ", keys, " tokens");
      sequences.push_back({std::min(count, unmasked), count - queries});
    }
    return sequences;
  }

  AttentionShape shape_;
  ScoreSteps steps_;
  // For a fourth output that is taken before the mask.
  std::optional<ScoreSteps> early_steps_;
  int64_t before_;
  int64_t after_;
  int64_t stage_;
  // Whether a mask of one column serves all keys. From opset 24 on it hides all but the first.
  bool broadcasts_along_keys_;
};

}  // namespace

OperatorList AttentionOperators() {
  return {
      {{"Attention", kFloatTypes, kAttentionRelations, {3, 7}, {1, 4}},
       kPure.With(&Traits::optional_outputs),
       InferAttention,
       [](NodeSetup& node) { return Routine{AttentionRoutine(node)}; }},
  };
}

}  // namespace lanewise
