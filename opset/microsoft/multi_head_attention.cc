// MultiHeadAttention, whose Q, K and V may come apart or packed, and with a bias still to add.
#include <algorithm>

#include "core/tensor_internals.h"
#include "dispatch/elementwise/elementwise.h"
#include "opset/microsoft/padded_attention.h"
#include "opset/schema/axes.h"

namespace lanewise {
namespace {

class MultiHeadShape {
 public:
  enum Port : uint8_t {
    kQuery,
    kKey,
    kValue,
    kBias,
    kMask,
    kScoreBias,
    kPastKey,
    kPastValue,
    kPastLength,
    kBeams,
  };

  explicit MultiHeadShape(NodeSetup& node) : heads(ReadHeadCount(node, "num_heads")) {
    RequireTogether(node, kPastKey, kPastValue, "past_key and past_value");
    if (node.has_input(kValue) && !node.has_input(kKey)) FailModel("the value needs a key");
    if (node.has_input(kPastLength) && !node.has_input(kPastKey))
      FailModel("past_sequence_length needs past_key");
    if (node.has_input(kBeams))
      FailUnsupported("unsupported cache_indirection: each beam needs a cache of its own");
  }

  // The input that holds Q, K or V. The last one that is given also holds those after it, packed as
  // [batch, tokens, heads, 2 or 3, size].
  static size_t SourceOf(const ShapeCall& call, size_t part) {
    while (!call.has_input(part)) --part;
    return part;
  }
  static bool IsInterleaved(const ShapeCall& call, size_t source) {
    return source != kValue && !call.has_input(source + 1);
  }

  // Checks the inputs, and gives the shapes of all four outputs.
  std::array<Dims, 4> operator()(const ShapeCall& call) const {
    const Dims q = PartDims(call, kQuery);
    const Dims k = PartDims(call, kKey);
    const Dims v = PartDims(call, kValue);
    if (Differ(q[0], k[0]) || Differ(q[3], k[3]) || !MayEqual(k.first(3), v.first(3))) {
      FailArgument("as [batch, heads, tokens, size], the query is ", q, ", the key is ", k,
                   " and the value is ", v, ", which do not fit each other");
    }
    RequireShape(call, kBias, "the bias", {DimProduct(heads, DimSum(DimProduct(2, q[3]), v[3]))});
    RequireShape(call, kPastKey, "past_key", k.With(2, kUnknownDim));
    const int64_t past = call.has_input(kPastKey) ? call.dims(kPastKey)[2] : 0;
    RequireShape(call, kPastValue, "past_value", v.With(2, past));
    const bool is_fixed = call.has_input(kPastLength);
    const int64_t present = PaddedAttention::PresentLength(is_fixed, past, k[2]);
    int64_t keys = is_fixed ? kUnknownDim : present;
    if (const Tensor* known = is_fixed ? call.known(kPastLength) : nullptr) {
      // The routine refuses a length that is out of range.
      const int64_t length = SoleInteger(*known, "past_sequence_length");
      if (length >= 0) keys = DimSum(length, k[2]);
    }
    return {Dims{q[0], q[2], DimProduct(heads, v[3])}, k.With(2, present), v.With(2, present),
            q.With(3, keys)};
  }

  int64_t heads;

 private:
  Dims PartDims(const ShapeCall& call, size_t part) const {
    const size_t source = SourceOf(call, part);
    const std::string_view name = std::array{"the query", "the key", "the value"}[source];
    if (!IsInterleaved(call, source)) return HeadDims(call, source, name, heads);
    RequireShape(call, source, name,
                 {kUnknownDim, kUnknownDim, heads, static_cast<int64_t>(3 - source), kUnknownDim});
    const Dims packed = call.dims(source);
    if (packed[4] == 0) FailArgument(name, " is ", packed, ", but its heads may not be empty");
    return {packed[0], heads, packed[1], packed[4]};
  }
};

void InferMultiHead(NodeSetup& node, const ShapeCall& call, std::span<PartialShape> outputs) {
  std::ranges::copy_n(MultiHeadShape(node)(call).begin(), std::ssize(outputs), outputs.begin());
}

class MultiHeadRoutine {
 public:
  using enum MultiHeadShape::Port;

  explicit MultiHeadRoutine(NodeSetup& node)
      : shape_(node), attention_(node, {kMask, kScoreBias, kPastLength}) {
    ProgramBuilder builder(node.kernels());
    const ElementType type = node.input_type(kQuery);
    const ProgramBuilder::Value tokens = builder.Input(type);
    add_ = builder.Finish(builder.Apply("Add", {tokens, builder.Input(type)}));
  }

  void operator()(const RoutineCall& call) const {
    const std::array<Dims, 4> shapes = shape_(call);
    std::array<Tensor, 3> biased;
    std::array<TokenHeads, 3> qkv{};
    for (size_t part = 0; part < qkv.size(); ++part)
      qkv[part] = PartOf(call, part, shapes[1][3], biased[part]);
    const int64_t fresh = qkv[kKey].tokens;
    const bool has_past = call.has_input(kPastKey);
    const int64_t position =
        has_past ? attention_.CountPast(call, call.input(kPastKey).shape()[2], fresh) : 0;
    std::array<Tensor, 3> caches;
    // The present outputs have the numbers of their inputs.
    for (const size_t part : {kKey, kValue}) {
      if (!has_past && call.output_count() <= part) continue;
      caches[part] = OutputOrScratch(call, part, qkv[part].type, shapes[part].shape());
      const TokenHeads present = TokenHeads::OfHeads(caches[part]);
      AppendToCache(call.device(),
                    has_past ? TokenHeads::OfHeads(call.input(kPastKey + part - kKey)) : present,
                    qkv[part], position, present);
      qkv[part] = present;
      qkv[part].tokens = position + fresh;
    }
    attention_.Run(
        call, qkv[kQuery], qkv[kKey], qkv[kValue], position,
        call.output_count() > 3 ? &call.Output(3, qkv[kQuery].type, shapes[3]) : nullptr);
  }

 private:
  // Q, K or V with its bias, for which `biased` gets the memory.
  TokenHeads PartOf(const RoutineCall& call, size_t part, int64_t key_size, Tensor& biased) const {
    const size_t source = MultiHeadShape::SourceOf(call, part);
    const Tensor& tensor = call.input(source);
    const int64_t heads = shape_.heads;
    TokenHeads x{};
    if (MultiHeadShape::IsInterleaved(call, source)) {
      x = TokenHeads::OfTokens(tensor, heads, key_size,
                               static_cast<int64_t>(part - source) * key_size);
      x.head_stride *= tensor.shape()[3];
    } else {
      x = HeadsOf(tensor, heads);
    }
    // Keys and values of rank 4 come from an earlier call, which has added their bias.
    if (!call.has_input(kBias) || (part != kQuery && tensor.rank() == 4) || x.empty()) return x;
    biased = call.device().cache().Allocate(x.type, {x.batch, x.tokens, heads * x.size});
    CopyHeads(call.device(), x, HeadsOf(biased, heads));
    const size_t skipped = part * static_cast<size_t>(heads * key_size) * ElementSize(x.type);
    const Tensor bias = TensorInternals::Over(
        const_cast<void*>(AddBytes(call.input(kBias).data(), skipped)), x.type, {heads * x.size});
    RunProgram(call.device(), add_, {&biased, &bias}, biased);
    return HeadsOf(biased, heads);
  }

  MultiHeadShape shape_;
  PaddedAttention attention_;
  ElementwiseProgram add_;
};

constexpr TypeRelation kMultiHead[] = {
    {relations::kSameElementType,
     Input(0) | Input(1) | Input(2) | Input(3) | Input(5) | Input(6) | Input(7) | kAllOutputs},
    {relations::kSameElementType, Input(4) | Input(8) | Input(9), {ElementType::kInt32}},
};

}  // namespace

OperatorList MultiHeadAttentionOperators() {
  using enum MultiHeadShape::Port;
  return {
      {.declaration = {"MultiHeadAttention", kFloat32OrHalfTypes, kMultiHead, {1, 10}, {1, 4}},
       .traits = kPure.With(&Traits::optional_outputs)
                     .ShapedBy(Input(kPastLength))
                     .Updating(Input(kPastKey) | Input(kPastValue) | Output(1) | Output(2)),
       .shape = InferMultiHead,
       .prepare = [](NodeSetup& node) { return Routine{MultiHeadRoutine(node)}; },
       .domain = kMicrosoftDomain},
  };
}

}  // namespace lanewise
