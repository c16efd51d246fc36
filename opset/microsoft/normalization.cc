// Normalisations of a sum, as ONNX Runtime's optimiser fuses them: of a residual connection, and of
// BERT's embeddings.
#include <algorithm>
#include <array>

#include "dispatch/elementwise/conversion.h"
#include "dispatch/interruption.h"
#include "dispatch/line/standardize_sums.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

constexpr TypeRelation kSkipNormalization[] = {
    {relations::kSameElementType, kAllInputs | Output(0) | Output(3)},
    {relations::kSameElementType, Output(1) | Output(2), kFloat32Type},
    {relations::kSameShape, Input(0) | Output(0) | Output(3)},
};

constexpr TypeRelation kEmbedNormalization[] = {
    {relations::kSameElementType,
     Input(2) | Input(3) | Input(4) | Input(5) | Input(6) | Output(0) | Output(2)},
    {relations::kSameElementType,
     Input(0) | Input(1) | InputsFrom(7) | Output(1),
     {ElementType::kInt32}},
};

const Tensor& RequireHiddenList(const Tensor& list, std::string_view name, int64_t hidden) {
  if (list.rank() != 1 || list.shape()[0] != hidden)
    FailArgument(name, " must be a list of ", hidden, ", but is ", list);
  return list;
}

// Standardises sums of rows, multiplies by the input gamma, and adds the input beta.
class SumNormalizer {
 public:
  // Beta follows gamma among the inputs, if the mean is subtracted and the node has it.
  SumNormalizer(NodeSetup& node, size_t gamma, bool subtracts_mean)
      : driver_(node.kernels()),
        widen_(node.kernels(), node.output_type(0), ElementType::kFloat32),
        options_{.subtracts_mean = subtracts_mean, .epsilon = node.Float("epsilon", 1e-12f)},
        gamma_(gamma),
        has_beta_(subtracts_mean && node.has_input(gamma + 1)) {}

  void Run(const RoutineCall& call, std::span<const RowAddend> addends,
           const StandardizedSums& results) const {
    const int64_t hidden = results.output.shape().back();
    if (hidden == 0) FailArgument("the hidden size must be positive");
    std::array<Tensor, 2> scratch;
    const auto factors = [&](size_t i, std::string_view name) {
      return widen_(call.device(), RequireHiddenList(call.input(gamma_ + i), name, hidden),
                    scratch[i])
          .data();
    };
    LineOptions options = options_;
    options.scale = factors(0, "gamma");
    if (has_beta_) options.bias = factors(1, "beta");
    if (results.output.size() != 0) driver_.Run(call.device(), addends, options, results);
  }

 private:
  SumStandardizer driver_;
  Converter widen_;
  LineOptions options_;
  size_t gamma_;
  bool has_beta_;
};

// The shape of the mean and of the inverse deviation, which have one element for each row.
Dims SkipStatisticsDims(const Dims& input) {
  if (input.rank() == 0) FailArgument("the input may not be a scalar");
  return input.With(input.rank() - 1, 1);
}

void InferSkipNormalization(NodeSetup&, const ShapeCall& call, std::span<PartialShape> outputs) {
  const Dims input = call.dims(0);
  for (size_t i = 0; i < outputs.size(); ++i)
    outputs[i] = i == 1 || i == 2 ? SkipStatisticsDims(input) : input;
}

// The rows of `skip`, which is the input's last axes behind any number of 1s.
size_t CountSkipRows(const Shape& skip, const Shape& input) {
  DimSpan dims = skip.dims();
  while (dims.size() > 1 && dims[0] == 1) dims = dims.subspan(1);
  if (dims.empty() || skip.rank() > input.rank() ||
      !std::ranges::equal(dims, input.dims().last(dims.size())))
    FailArgument("the skip ", skip, " does not match the last axes of the input, ", input);
  return static_cast<size_t>(skip.Product(0, skip.rank() - 1));
}

Routine PrepareSkipNormalization(NodeSetup& node, bool subtracts_mean) {
  // stash_type asks for statistics in at least float32, which the 16-bit floats compute in anyway.
  node.Ignore("stash_type");
  return {[normalizer = SumNormalizer(node, 2, subtracts_mean),
           bias = subtracts_mean ? 4u : 3u](const RoutineCall& call) {
    const Tensor& input = call.input(0);
    const Shape& shape = input.shape();
    const size_t skip_rows = CountSkipRows(call.input(1).shape(), shape);
    // The bias comes before the skip, as in the epilogue of the product that it was taken from.
    std::array<RowAddend, 3> addends{{{input.data(), SIZE_MAX}}};
    size_t count = 1;
    if (call.has_input(bias))
      addends[count++] = {RequireHiddenList(call.input(bias), "bias", shape.back()).data(), 1};
    addends[count++] = {call.input(1).data(), skip_rows};

    const auto statistic = [&](size_t i) {
      if (call.output_count() <= i) return static_cast<float*>(nullptr);
      return static_cast<float*>(
          call.Output(i, ElementType::kFloat32, SkipStatisticsDims(shape)).mutable_data());
    };
    normalizer.Run(
        call, std::span(addends).first(count),
        {call.Output(0, input.type(), shape),
         call.output_count() > 3 ? call.Output(3, input.type(), shape).mutable_data() : nullptr,
         statistic(1), statistic(2)});
  }};
}

enum EmbedInput : uint8_t {
  kWordIds,
  kSegmentIds,
  kWordTable,
  kPositionTable,
  kSegmentTable,
  kEmbedGamma,
  kEmbedBeta,
  kEmbedMask,
  kPositionIds,
};

// An Arity cannot require these inputs, since optional ones come before them.
void RequireEmbedInputs(const NodeSetup& node) {
  for (const size_t i : {kWordTable, kPositionTable, kEmbedGamma, kEmbedBeta}) {
    if (!node.has_input(i)) FailModel("input ", i, " is omitted, but is required");
  }
  if (node.has_input(kSegmentIds) != node.has_input(kSegmentTable))
    FailModel("segment_ids and segment_embedding must be given together");
}

Dims EmbeddedDims(const ShapeCall& call) {
  const Dims ids = call.dims(kWordIds);
  const Dims table = call.dims(kWordTable);
  if (ids.rank() != 2 || table.rank() != 2)
    FailArgument("input_ids and word_embedding must have rank 2, but are ", ids, " and ", table);
  return {ids[0], ids[1], table[1]};
}

void InferEmbedNormalization(NodeSetup& node, const ShapeCall& call,
                             std::span<PartialShape> outputs) {
  RequireEmbedInputs(node);
  const Dims embedded = EmbeddedDims(call);
  std::ranges::fill(outputs, embedded);
  if (outputs.size() > 1) outputs[1] = Dims{embedded[0]};
}

// Input i, which has an int32 for each token, or with `may_repeat` for those of one sequence.
std::span<const int32_t> TokenValues(const RoutineCall& call, size_t i, std::string_view name,
                                     bool may_repeat = false) {
  const Tensor& values = call.input(i);
  const Shape& ids = call.input(kWordIds).shape();
  if (values.shape() != ids && !(may_repeat && values.shape() == Shape{1, ids[1]}))
    FailArgument(name, " has the shape ", values.shape(), ", but input_ids has ", ids);
  return {static_cast<const int32_t*>(values.data()), values.size()};
}

// The rows of the input `table` that the input `ids` chooses, or else the first one for each
// position.
RowAddend EmbeddingRows(const RoutineCall& call, size_t table, size_t ids, std::string_view name,
                        const Shape& embedded) {
  const Tensor& rows = call.input(table);
  if (rows.rank() != 2 || rows.shape()[1] != embedded[2])
    FailArgument("the embedding for ", name, " must have ", embedded[2], " columns, but is ", rows);
  if (!call.has_input(ids)) {
    if (embedded[1] > rows.shape()[0])
      FailArgument("the sequence has ", embedded[1], " tokens, but position_embedding is ", rows);
    return {rows.data(), static_cast<size_t>(embedded[1])};
  }
  const std::span<const int32_t> indices = TokenValues(call, ids, name, ids == kPositionIds);
  ForEachWithChecks(indices.size(), [&](size_t i) {
    if (indices[i] < 0 || indices[i] >= rows.shape()[0])
      FailArgument("the index ", indices[i], " in ", name, " is out of range for ", rows.shape());
  });
  return {rows.data(), indices.size(), indices.data()};
}

// mask_index is the number of ones in each sequence's mask, and 0 without a mask.
void CountUnmasked(const RoutineCall& call, std::span<const int32_t> mask, const Shape& embedded) {
  Tensor& output = call.Output(1, ElementType::kInt32, Shape{embedded[0]});
  auto* counts = static_cast<int32_t*>(output.mutable_data());
  const size_t length = mask.empty() ? 0 : static_cast<size_t>(embedded[1]);
  ForEachWithChecks(output.size(), [&](size_t i) {
    counts[i] = static_cast<int32_t>(std::ranges::count(mask.subspan(i * length, length), 1));
  });
}

Routine PrepareEmbedNormalization(NodeSetup& node) {
  RequireEmbedInputs(node);
  // It only tells ONNX Runtime's shape inference whether mask_index is there.
  node.Ignore("mask_index_type");
  return {[normalizer = SumNormalizer(node, kEmbedGamma, true)](const RoutineCall& call) {
    const Shape shape = EmbeddedDims(call).shape();
    const ElementType type = call.input(kWordTable).type();
    std::array<RowAddend, 3> addends{
        EmbeddingRows(call, kWordTable, kWordIds, "input_ids", shape),
        EmbeddingRows(call, kPositionTable, kPositionIds, "position_ids", shape)};
    const bool has_segments = call.has_input(kSegmentIds);
    if (has_segments)
      addends[2] = EmbeddingRows(call, kSegmentTable, kSegmentIds, "segment_ids", shape);
    std::span<const int32_t> mask;
    if (call.has_input(kEmbedMask)) mask = TokenValues(call, kEmbedMask, "mask");
    if (call.output_count() > 1) CountUnmasked(call, mask, shape);
    normalizer.Run(
        call, std::span(addends).first(has_segments ? 3 : 2),
        {call.Output(0, type, shape),
         call.output_count() > 2 ? call.Output(2, type, shape).mutable_data() : nullptr});
  }};
}

}  // namespace

OperatorList MicrosoftNormalizationOperators() {
  constexpr Traits kTraits = kPure.With(&Traits::optional_outputs);
  return {
      {.declaration =
           {"EmbedLayerNormalization", kFloat32OrHalfTypes, kEmbedNormalization, {1, 9}, {1, 3}},
       .traits = kTraits,
       .shape = InferEmbedNormalization,
       .prepare = PrepareEmbedNormalization,
       .domain = kMicrosoftDomain},
      {.declaration =
           {"SkipLayerNormalization", kFloat32OrHalfTypes, kSkipNormalization, {3, 5}, {1, 4}},
       .traits = kTraits,
       .shape = InferSkipNormalization,
       .prepare = [](NodeSetup& node) { return PrepareSkipNormalization(node, true); },
       .domain = kMicrosoftDomain},
      {.declaration = {"SkipSimplifiedLayerNormalization",
                       kFloat32OrHalfTypes,
                       kSkipNormalization,
                       {3, 4},
                       {1, 4}},
       .traits = kTraits,
       .shape = InferSkipNormalization,
       .prepare = [](NodeSetup& node) { return PrepareSkipNormalization(node, false); },
       .domain = kMicrosoftDomain},
  };
}

}  // namespace lanewise
