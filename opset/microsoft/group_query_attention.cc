// GroupQueryAttention: rotary embedding, the update of a cache, and attention, in one node.
//
// The cache holds seqlens_k + 1 tokens of each sequence after the call. Past and present have one
// shape as long as those fit, and may then be one buffer.
#include <algorithm>
#include <vector>

#include "dispatch/elementwise/conversion.h"
#include "opset/onnx/attention/rotary_embedding.h"
#include "opset/schema/axes.h"

namespace lanewise {
namespace {

class GroupQueryShape {
 public:
  enum Port : uint8_t {
    kQuery,
    kKey,
    kValue,
    kPastKey,
    kPastValue,
    kLastPositions,
    kTotalLength,
    kCos,
    kSin,
    kPositionIds,
    kBias,
    kSinks,
    kKeyScale,
    kValueScale,
    kQueryNorm,
    kKeyNorm,
    kQueryCounts,
  };

  explicit GroupQueryShape(NodeSetup& node)
      : heads(ReadHeadCount(node, "num_heads")), key_heads(ReadHeadCount(node, "kv_num_heads")) {
    if (heads % key_heads != 0)
      FailModel("num_heads is ", heads, ", but must be a multiple of kv_num_heads, ", key_heads);
    RequireTogether(node, kKey, kValue, "key and value");
    RequireTogether(node, kPastKey, kPastValue, "past_key and past_value");
    if (!node.has_input(kLastPositions) || !node.has_input(kTotalLength))
      FailModel("seqlens_k and total_sequence_length are required");
  }

  // Checks the shapes of the tokens and the caches, and gives those of all four outputs.
  std::array<Dims, 4> operator()(const ShapeCall& call) const {
    const bool is_packed = !call.has_input(kKey);
    if (call.dims(kQuery).rank() != 3)
      FailArgument("the query must have rank 3, but is ", call.dims(kQuery));
    const Dims q = HeadDims(call, kQuery, "the query", is_packed ? heads + 2 * key_heads : heads);
    const int64_t batch = q[0];
    const int64_t size = q[3];
    RequireShape(call, kKey, "the key", {batch, kUnknownDim, DimProduct(key_heads, size)});
    if (!is_packed) RequireShape(call, kValue, "the value", call.dims(kKey));
    RequireShape(call, kPastKey, "past_key", {batch, key_heads, kUnknownDim, size});
    const int64_t past = call.has_input(kPastKey) ? call.dims(kPastKey)[2] : 0;
    RequireShape(call, kPastValue, "past_value", {batch, key_heads, past, size});
    RequireShape(call, kSinks, "head_sink", {heads});

    int64_t total = kUnknownDim;
    if (const Tensor* known = call.known(kTotalLength)) {
      total = SoleInteger(*known, "total_sequence_length");
      if (total < 0) FailArgument("total_sequence_length is ", total, ", but may not be negative");
    }
    const Dims cache{batch, key_heads,
                     IsKnown(total) && IsKnown(past) ? std::max(total, past) : kUnknownDim, size};
    return {Dims{batch, q[2], DimProduct(heads, size)}, cache, cache, {batch, heads, q[2], total}};
  }

  int64_t heads;
  int64_t key_heads;
};

void InferGroupQuery(NodeSetup& node, const ShapeCall& call, std::span<PartialShape> outputs) {
  std::ranges::copy_n(GroupQueryShape(node)(call).begin(), std::ssize(outputs), outputs.begin());
}

class GroupQueryRoutine {
 public:
  using enum GroupQueryShape::Port;

  explicit GroupQueryRoutine(NodeSetup& node)
      : shape_(node),
        steps_(node.kernels(), node.input_type(kQuery),
               {node.Float("scale", 0), node.Float("softcap", 0), {TypeIfGiven(node, kBias)}}),
        widen_(node.kernels(), node.input_type(kQuery), ElementType::kFloat32),
        window_(node.Int("local_window_size", -1)),
        is_causal_(node.Flag("causal", true)),
        rotates_(node.Flag("do_rotary")),
        interleaved_(node.Flag("rotary_interleaved")),
        is_smooth_(node.Int("smooth_softmax", 0) == 1),
        scores_stage_(node.Int("qk_output", 0)) {
    if (window_ != -1 && (window_ < 1 || !is_causal_))
      FailModel("local_window_size is ", window_, ", but must be -1, or positive and causal");
    if (rotates_ && !(node.has_input(kCos) && node.has_input(kSin)))
      FailModel("do_rotary needs cos_cache and sin_cache");
    if (node.output_count() > 3 && scores_stage_ != 1 && scores_stage_ != 2)
      FailModel("qk_output is ", scores_stage_, ", but output_qk needs it to be 1 or 2");
    RefuseVariants(node);
  }

  void operator()(const RoutineCall& call) const {
    Device& device = call.device();
    const std::array<Dims, 4> shapes = shape_(call);
    const auto [q, k, v] = SplitTokens(call, shapes[1][3]);
    const std::vector<Attention::Sequence> sequences = SequencesOf(call, q, k.tokens, shapes[3][3]);
    const TokenHeads result = HeadsOf(call.Output(0, q.type, shapes[0]), q.heads);
    const std::array caches{OutputOrScratch(call, 1, q.type, shapes[1].shape()),
                            OutputOrScratch(call, 2, q.type, shapes[2].shape())};
    TokenHeads keys = TokenHeads::OfHeads(caches[0]);
    TokenHeads values = TokenHeads::OfHeads(caches[1]);
    std::optional<Rotary> rotary;
    if (rotates_) {
      rotary.emplace(call.input(kCos), call.input(kSin),
                     CountRotaryPairs(call.input(kCos), call.input(kSin), 2, q.size, 0),
                     interleaved_);
    }

    for (int64_t member = 0; member < q.batch; ++member) {
      const auto [length, position] = sequences[static_cast<size_t>(member)];
      // A prompt's padding enters the cache too, unless query_seqlens says how long it is.
      const int64_t count =
          std::min(k.tokens, (call.has_input(kQueryCounts) ? length : keys.tokens) - position);
      const auto room_in = [&](size_t past, const TokenHeads& present) {
        return MakeRoomInCache(device,
                               call.has_input(past)
                                   ? TokenHeads::OfHeads(call.input(past)).Member(member)
                                   : present.Part(member, 0, 0),
                               present.Member(member), position, count);
      };
      if (rotary) {
        const TokenPositions positions = PositionsOf(call, q, member, position, shapes[3][3]);
        // The turned queries wait in the result's memory. Padding need have no valid position.
        const int64_t real = call.has_input(kQueryCounts) ? length - position : q.tokens;
        RotateHeads(device, *rotary, positions, q.Part(member, 0, real),
                    result.Part(member, 0, real));
        CopyHeads(device, q.Part(member, real, q.tokens - real),
                  result.Part(member, real, q.tokens - real));
        RotateHeads(device, *rotary, positions, k.Part(member, 0, count), room_in(kPastKey, keys));
      } else {
        CopyHeads(device, k.Part(member, 0, count), room_in(kPastKey, keys));
      }
      CopyHeads(device, v.Part(member, 0, count), room_in(kPastValue, values));
    }

    keys.tokens = values.tokens = shapes[3][3];
    Tensor* scores = call.output_count() > 3 ? &call.Output(3, q.type, shapes[3]) : nullptr;
    if (result.empty()) return;
    Attention attention = steps_.Of(rotary ? result : q, keys, values, {BiasFor(call, shapes[3])});
    attention.sequences = sequences;
    if (is_causal_) attention.after = 0;
    // The window counts the query's own token.
    if (window_ > 0) attention.before = std::min(window_ - 1, Attention::kUnbounded);
    Tensor wide_sinks;
    static constexpr float kSmoothSink[] = {0};
    if (call.has_input(kSinks)) {
      attention.sinks = widen_(device, call.input(kSinks), wide_sinks).values<float>();
    } else if (is_smooth_) {
      attention.sinks = kSmoothSink;
    }
    // The scores come first, since the result replaces the turned queries.
    if (scores != nullptr && scores->size() != 0) {
      WriteScores(device, attention,
                  scores_stage_ == 1 ? ScoreStage::kBeforeSoftmax : ScoreStage::kAfterSoftmax,
                  *scores);
    }
    Attend(device, attention, result);
  }

 private:
  static void RefuseVariants(NodeSetup& node) {
    for (const std::string_view name : {"k_quant_type", "v_quant_type"}) {
      if (node.Choice(name, {"NONE", "PER_TENSOR", "PER_CHANNEL"}) != 0)
        FailUnsupported("unsupported ", Quoted(name), ": the cache must hold floats");
    }
    if (node.Flag("sliding_window_cache"))
      FailUnsupported("unsupported 'sliding_window_cache': the cache must hold all tokens");
    if (node.has_input(kQueryNorm) || node.has_input(kKeyNorm))
      FailUnsupported("unsupported q_norm_weight and k_norm_weight: they are for GPUs");
    // These count only in the variants above.
    for (const std::string_view name :
         {"kv_cache_bit_width", "qk_norm_epsilon", "q_norm_epsilon", "k_norm_epsilon"})
      node.Ignore(name);
  }

  std::array<TokenHeads, 3> SplitTokens(const RoutineCall& call, int64_t size) const {
    const Tensor& query = call.input(kQuery);
    const auto part = [&](size_t input, int64_t heads_before) {
      return call.has_input(input)
                 ? TokenHeads::OfTokens(call.input(input), shape_.key_heads, size)
                 : TokenHeads::OfTokens(query, shape_.key_heads, size, heads_before * size);
    };
    return {TokenHeads::OfTokens(query, shape_.heads, size), part(kKey, shape_.heads),
            part(kValue, shape_.heads + shape_.key_heads)};
  }

  // Checks that each sequence's past is in past_key, and that all of it fits in `total`.
  static std::vector<Attention::Sequence> SequencesOf(const RoutineCall& call, const TokenHeads& q,
                                                      int64_t new_keys, int64_t total) {
    // A layer that shares an earlier one's cache brings no keys of its own.
    if (new_keys != q.tokens && new_keys != 0)
      FailArgument("the key has ", new_keys, " tokens, but the query has ", q.tokens);
    const IntList lasts(call.input(kLastPositions));
    if (std::cmp_not_equal(lasts.size(), q.batch))
      FailArgument("seqlens_k is ", call.input(kLastPositions), ", but the batch is ", q.batch);
    RequireShape(call, kQueryCounts, "query_seqlens", {q.batch});
    const int64_t past = call.has_input(kPastKey) ? call.input(kPastKey).shape()[2] : 0;
    std::vector<Attention::Sequence> sequences(lasts.size());
    for (size_t i = 0; i < lasts.size(); ++i) {
      const int64_t length = lasts[i] + 1;
      if (length < 0 || length > total)
        FailArgument("seqlens_k holds ", lasts[i], ", but total_sequence_length is ", total);
      const int64_t most = std::min(q.tokens, length);
      const int64_t queries =
          call.has_input(kQueryCounts) ? IntList(call.input(kQueryCounts))[i] : most;
      if (queries < 0 || queries > most)
        FailArgument("query_seqlens holds ", queries, ", but must be from 0 to ", most);
      if (const int64_t cached = new_keys == 0 ? length : length - queries; cached > past)
        FailArgument("seqlens_k calls for ", cached, " past tokens, but past_key has ", past);
      sequences[i] = {length, length - queries};
    }
    return sequences;
  }

  static TokenPositions PositionsOf(const RoutineCall& call, const TokenHeads& q, int64_t member,
                                    int64_t position, int64_t total) {
    if (!call.has_input(kPositionIds)) return {.first = position};
    const std::span ids = call.input(kPositionIds).values<int64_t>();
    // A first prompt counts on from the first id alone.
    if (total == q.tokens && !call.has_input(kQueryCounts) && !ids.empty())
      return {.first = ids[0]};
    RequireShape(call, kPositionIds, "position_ids", {q.batch, q.tokens});
    return {.list = ids.data(), .first = member * q.tokens};
  }

  // The bias may have further columns, as for the whole of a shared buffer.
  static const Tensor* BiasFor(const RoutineCall& call, const Dims& scores) {
    const Tensor* bias = InputIfGiven(call, kBias);
    if (bias != nullptr && (bias->rank() != 4 || bias->shape()[3] < scores[3] ||
                            !MayBroadcastTo(bias->shape().dims().first(3), scores.first(3))))
      FailArgument("attention_bias is ", *bias, ", which does not cover the scores, ", scores);
    return bias;
  }

  GroupQueryShape shape_;
  ScoreSteps steps_;
  Converter widen_;
  int64_t window_;
  bool is_causal_;
  bool rotates_;
  bool interleaved_;
  bool is_smooth_;
  int64_t scores_stage_;
};

constexpr TypeRelation kGroupQuery[] = {
    {relations::kSameElementType, Input(0) | Input(1) | Input(2) | Input(3) | Input(4) | Input(7) |
                                      Input(8) | Input(10) | Input(11) | Input(14) | Input(15) |
                                      kAllOutputs},
    {relations::kSameElementType, Input(5) | Input(6) | Input(16), {ElementType::kInt32}},
    {relations::kSameElementType, Input(9), kInt64Type},
    {relations::kSameElementType, Input(12) | Input(13), kFloat32Type},
};

}  // namespace

OperatorList GroupQueryAttentionOperators() {
  using enum GroupQueryShape::Port;
  return {
      {.declaration = {"GroupQueryAttention", kFloat32OrHalfTypes, kGroupQuery, {1, 17}, {1, 4}},
       .traits = kPure.With(&Traits::optional_outputs)
                     .ShapedBy(Input(kTotalLength))
                     .Updating(Input(kPastKey) | Input(kPastValue) | Output(1) | Output(2)),
       .shape = InferGroupQuery,
       .prepare = [](NodeSetup& node) { return Routine{GroupQueryRoutine(node)}; },
       .domain = kMicrosoftDomain},
  };
}

}  // namespace lanewise
