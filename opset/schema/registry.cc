// The opsets. Each operator is listed once, and the public declarations are derived from the lists.
#include "opset/schema/registry.h"

#include <algorithm>
#include <array>
#include <utility>

#include "lanewise/opset.h"
#include "lanewise/proto_util.h"
#include "lanewise/version.h"
#include "opset/onnx/type_histories.h"
#include "opset/schema/relations.h"

namespace lanewise {
namespace {

using namespace relations;  // NOLINT(google-build-using-namespace)

constexpr std::span<const TypeRelation> RelationsOf(Form form) {
  if (form == Form::kUnary) return kElementwise;
  if (form == Form::kPredicate) return kPredicate;
  if (form == Form::kComparison) return kComparison;
  if (form == Form::kSelect) return kSelect;
  return kBroadcastBinary;
}

constexpr OperatorDefinition FromRow(std::string_view name, Prepare* prepare = nullptr,
                                     std::span<const TypeRelation> relations = {}) {
  const ElementwiseRow& row = *FindRow(name);
  return {{row.name,
           row.types,
           relations.empty() ? RelationsOf(row.form) : relations,
           {InputCount(row.form)}},
          prepare};
}

constexpr auto kRevisions = [] {
  std::array<TypeHistory::Revision, std::size(kSchemaRevisions)> revisions{};
  for (size_t i = 0; i < revisions.size(); ++i) {
    revisions[i].since = kSchemaRevisions[i].since;
    for (uint32_t left = kSchemaRevisions[i].type_bits; left != 0; left &= left - 1)
      revisions[i].types = revisions[i].types | TypeSet{ElementType{std::countr_zero(left)}};
  }
  return revisions;
}();

constexpr TypeHistory BFloat16From(int64_t, int64_t, TypeSet types) { return types; }
constexpr TypeHistory Floats22(int64_t) { return kFloatTypes; }
constexpr TypeHistory kFloats13 = kFloatTypes;

constexpr TypeHistory AnyType(int64_t since) { return BFloat16From(13, since, kAllTypes); }

constexpr TypeSet kWideBefore13 = kWideTypes - kBFloat16Type;
constexpr TypeHistory kSummable = BFloat16From(13, 1, kWideTypes);
constexpr TypeHistory kExtremes{{1, kWideBefore13},
                                {12, kWideBefore13 | kByteTypes},
                                {13, kWideTypes | kByteTypes},
                                {20, kWideTypes | kByteTypes | kBoolType}};
constexpr TypeHistory Products(int64_t since) {
  return {{since, kIeeeTypes}, {9, kWideBefore13}, {13, kWideTypes}};
}
constexpr Arity kNone{0};
constexpr Arity kOneOrTwo{1, 2};
constexpr Arity kOneOrMore{1, Arity::kVariadic};

constexpr std::array kPrimitive = std::to_array<OperatorDefinition>({
    FromRow("Add"),
    FromRow("Sub"),
    FromRow("Mul"),
    FromRow("Div"),
    FromRow("Neg"),
    FromRow("Abs"),
    FromRow("Sqrt"),
    FromRow("Pow", PreparePow, kPower),
    FromRow("Exp"),
    FromRow("Log"),
    {{"MatMul", Products(1), kMatMulBinary, {2}}, PrepareMatMul},
    {{"ReduceSum", kSummable, kReduceAxis, kOneOrTwo}, PrepareReduceSum, InputsFrom(1)},
    {{"ReduceMean", kSummable, kReduceAxis, kOneOrTwo}, PrepareReduceMean, InputsFrom(1)},
    {{"ReduceMax", kExtremes, kReduceAxis, kOneOrTwo}, PrepareReduceMax, InputsFrom(1)},
    {{"ReduceMin", kExtremes, kReduceAxis, kOneOrTwo}, PrepareReduceMin, InputsFrom(1)},
    {{"Reshape", AnyType(5), kUnarySameElement, {2}}, PrepareReshape, InputsFrom(1)},
    {{"Transpose", AnyType(1), kUnarySameElement}, PrepareTranspose},
    {{"Concat", AnyType(4), kOneElementType, kOneOrMore}, PrepareConcat},
    {{"Slice", AnyType(1), kIndexed, {1, 5}}, PrepareSlice, InputsFrom(1)},
    {{"Split", AnyType(2), kUnarySameElement, kOneOrTwo, kOneOrMore}, PrepareSplit, InputsFrom(1)},
    {{"Squeeze", AnyType(1), kUnarySameElement, kOneOrTwo}, PrepareSqueeze, InputsFrom(1)},
    {{"Unsqueeze", AnyType(1), kUnarySameElement, kOneOrTwo}, PrepareUnsqueeze, InputsFrom(1)},
    {{"Identity", AnyType(1), kElementwise}, PrepareIdentity},
    {{"Cast", AnyType(6), kConvert}, PrepareCast},
    FromRow("Equal"),
    FromRow("Greater"),
    FromRow("Less"),
    FromRow("Where"),
    // The schema allows only floats before opset 9, but exporters wrote integers all the same.
    {{"Constant", AnyType(1), kConstantValue, kNone}, PrepareConstant},
    {{"Gather", AnyType(1), kIndexed, {2}}, PrepareGather},
});

constexpr std::array kExtension = std::to_array<OperatorDefinition>({
    FromRow("Relu"),
    FromRow("Sigmoid"),
    FromRow("Tanh"),
    {{"Softmax", BFloat16From(13, 1, kFloatTypes), kElementwise}, PrepareSoftmax},
    FromRow("LeakyRelu"),
    FromRow("Gelu", PrepareGelu),
    {{"Dot", kWideTypes, kDotProduct, {2}}, PrepareDot},
    {{"Gemm", Products(7), kOneElementType, {2, 3}}, PrepareGemm},
    {{"Zeros", kAllTypes, kFilled, kNone}, PrepareZeros},
    {{"Ones", kAllTypes, kFilled, kNone}, PrepareOnes},
    {{"GlobalAveragePool", BFloat16From(22, 1, kFloatTypes), kOneElementType},
     PrepareGlobalAveragePool},
});

constexpr TypeSet kRangeTypes = kFloatTypes | (kSignedTypes - kByteTypes);

// In any order.
constexpr std::array kStandard = std::to_array<OperatorDefinition>({
    FromRow("BitShift", PrepareBitShift),
    FromRow("Erf", PrepareErf),
    FromRow("Mod", PrepareMod),
    FromRow("PRelu", PreparePRelu, kElementwise),
    {{"CastLike", {{15, kAllTypes}}, kConvertLike, {2}}, PrepareCastLike},
    {{"Clip", kNumericTypes, kElementwise, {1, 3}}, PrepareClip},
    {{"Max", kNumericTypes, kBroadcastBinary, kOneOrMore}, PrepareMax},
    {{"Min", kNumericTypes, kBroadcastBinary, kOneOrMore}, PrepareMin},
    {{"Sum", kFloats13, kBroadcastBinary, kOneOrMore}, PrepareSum},
    {{"Mean", kFloats13, kBroadcastBinary, kOneOrMore}, PrepareMean},
    {{"Shrink", {{9, kNumericTypes - kBFloat16Type}}, kElementwise}, PrepareShrink},

    {{"ArgMax", BFloat16From(13, 1, kNumericTypes), kToInt64}, PrepareArgMax},
    {{"ArgMin", BFloat16From(13, 1, kNumericTypes), kToInt64}, PrepareArgMin},
    {{"CumSum", {{11, kWideTypes - kHalfTypes}, {14, kWideTypes}}, kIndexed, {2}}, PrepareCumSum},
    {{"GlobalMaxPool", Floats22(1), kOneElementType}, PrepareGlobalMaxPool},
    {{"GroupNormalization", {{18, kFloatTypes}}, kElementwise, {3}}, PrepareGroupNormalization},
    {{"Hardmax", BFloat16From(13, 1, kFloatTypes), kElementwise}, PrepareHardmax},
    {{"InstanceNormalization", Floats22(6), kElementwise, {3}}, PrepareInstanceNormalization},
    {{"LayerNormalization", {{17, kFloatTypes}}, kLayerNormalization, {2, 3}, {1, 3}},
     PrepareLayerNormalization},
    {{"LogSoftmax", BFloat16From(13, 1, kFloatTypes), kElementwise}, PrepareLogSoftmax},
    {{"LpNormalization", Floats22(1), kElementwise}, PrepareLpNormalization},
    {{"ReduceL1", kSummable, kReduceAxis, kOneOrTwo}, PrepareReduceL1, InputsFrom(1)},
    {{"ReduceL2", kSummable, kReduceAxis, kOneOrTwo}, PrepareReduceL2, InputsFrom(1)},
    // Opset 28 drops the integers of these two. They stay, since a call follows the newest opset.
    {{"ReduceLogSum", kSummable, kReduceAxis, kOneOrTwo}, PrepareReduceLogSum, InputsFrom(1)},
    {{"ReduceLogSumExp", kSummable, kReduceAxis, kOneOrTwo}, PrepareReduceLogSumExp, InputsFrom(1)},
    {{"ReduceProd", kSummable, kReduceAxis, kOneOrTwo}, PrepareReduceProd, InputsFrom(1)},
    {{"ReduceSumSquare", kSummable, kReduceAxis, kOneOrTwo}, PrepareReduceSumSquare, InputsFrom(1)},
    {{"RMSNormalization", {{23, kFloatTypes}}, kRmsNormalization, {2}}, PrepareRMSNormalization},
    {{"TopK",
      {{1, kIeeeTypes}, {11, kNumericTypes - kBFloat16Type}, {24, kNumericTypes}},
      kValuesAndIndices,
      kOneOrTwo,
      {2}},
     PrepareTopK,
     InputsFrom(1)},

    {{"Compress", BFloat16From(28, 9, kAllTypes), kCompress, {2}}, PrepareCompress, InputsFrom(1)},
    {{"ConstantOfShape", BFloat16From(20, 9, kAllTypes), kFilledShape},
     PrepareConstantOfShape,
     kAllInputs},
    {{"DepthToSpace", AnyType(1), kOneElementType}, PrepareDepthToSpace},
    {{"Expand", AnyType(8), kUnarySameElement, {2}}, PrepareExpand, InputsFrom(1)},
    {{"EyeLike", BFloat16From(22, 9, kAllTypes), kEyeLike}, PrepareEyeLike},
    {{"Flatten",
      {{1, kIeeeTypes}, {9, kAllTypes - kBFloat16Type}, {13, kAllTypes}},
      kOneElementType},
     PrepareFlatten},
    {{"GatherElements", AnyType(11), kIndexed, {2}}, PrepareGatherElements},
    {{"GatherND", AnyType(11), kGatherSlices, {2}}, PrepareGatherND},
    {{"NonZero", AnyType(9), kToInt64}, PrepareNonZero, kAllInputs},
    {{"OneHot", {{9, kNumericTypes - kBFloat16Type}}, kOneHot, {3}}, PrepareOneHot, Input(1)},
    {{"Pad", {{2, kIeeeTypes}, {11, kNumericTypes - kBFloat16Type}, {13, kAllTypes}}, kPad, {1, 4}},
     PreparePad,
     Input(1) | Input(3)},
    {{"Range", {{11, kRangeTypes - kHalfTypes}, {27, kRangeTypes}}, kOneElementType, {3}},
     PrepareRange,
     kAllInputs},
    {{"Scatter", {{9, kAllTypes - kBFloat16Type}}, kScatterElements, {3}}, PrepareScatterElements},
    {{"ScatterElements", AnyType(11), kScatterElements, {3}}, PrepareScatterElements},
    {{"ScatterND", AnyType(11), kScatterSlices, {3}}, PrepareScatterND},
    {{"Shape", AnyType(1), kToInt64}, PrepareShape},
    {{"Size", AnyType(1), kToInt64}, PrepareSize},
    {{"SpaceToDepth", AnyType(1), kOneElementType}, PrepareSpaceToDepth},
    {{"Tile", AnyType(6), kUnarySameElement, {2}}, PrepareTile, InputsFrom(1)},
    {{"Trilu", {{14, kAllTypes}}, kUnarySameElement, kOneOrTwo}, PrepareTrilu},

    {{"AveragePool", Floats22(7), kOneElementType}, PrepareAveragePool},
    {{"BatchNormalization", BFloat16From(14, 7, kFloatTypes), kBatchNormalization, {5}, {1, 5}},
     PrepareBatchNormalization},
    {{"Conv", Floats22(1), kOneElementType, {2, 3}}, PrepareConv},
    {{"ConvTranspose", Floats22(1), kOneElementType, {2, 3}}, PrepareConvTranspose},
    {{"Dropout", BFloat16From(13, 7, kFloatTypes), kDropout, {1, 3}, kOneOrTwo}, PrepareDropout},
    {{"MaxPool",
      {{1, kIeeeTypes}, {12, kIeeeTypes | kByteTypes}, {22, kFloatTypes | kByteTypes}},
      kValuesAndIndices,
      {1},
      kOneOrTwo},
     PrepareMaxPool},
    {{"Resize", AnyType(10), kResize, {1, 4}}, PrepareResize, InputsFrom(1)},

    {{"If", BFloat16From(16, 1, kAllTypes), kBranch, {1}, kOneOrMore}, PrepareIf},
    {{"Loop", BFloat16From(16, 1, kAllTypes), kLoop, {0, Arity::kVariadic}, kOneOrMore},
     PrepareLoop},
});

// An elementwise row that no list above names joins `standard` by itself.
constexpr bool IsUnlisted(const ElementwiseRow& row) {
  const auto names_row = [&](const OperatorDefinition& op) {
    return op.declaration.name == row.name;
  };
  return !row.internal && std::ranges::none_of(kPrimitive, names_row) &&
         std::ranges::none_of(kExtension, names_row) && std::ranges::none_of(kStandard, names_row);
}

constexpr size_t kFirstStandard = kPrimitive.size() + kExtension.size();
constexpr size_t kOperatorCount =
    kFirstStandard + kStandard.size() + std::ranges::count_if(rows::kAll, IsUnlisted);

constexpr auto kDefinitions = [] {
  std::array<OperatorDefinition, kOperatorCount> all{};
  auto* next = std::ranges::copy(kExtension, std::ranges::copy(kPrimitive, all.data()).out).out;
  next = std::ranges::copy(kStandard, next).out;
  for (const ElementwiseRow& row : rows::kAll) {
    if (IsUnlisted(row)) *next++ = FromRow(row.name);
  }
  std::sort(all.begin() + kFirstStandard, all.end(),
            [](const auto& a, const auto& b) { return a.declaration.name < b.declaration.name; });
  for (OperatorDefinition& op : all) {
    const auto found =
        std::ranges::equal_range(kSchemaRevisions, op.declaration.name, {}, &SchemaRevision::name);
    if (!found.empty())
      op.declaration.types = TypeHistory::ViewOf(
          std::span(kRevisions)
              .subspan(static_cast<size_t>(found.begin() - kSchemaRevisions), found.size()),
          kAllTypes);
  }
  return all;
}();

constexpr auto kDeclarations = [] {
  std::array<OperatorDeclaration, kOperatorCount> all{};
  std::ranges::transform(kDefinitions, all.begin(), &OperatorDefinition::declaration);
  return all;
}();

}  // namespace

constexpr std::span<const OperatorDeclaration> kPrimitiveOps =
    std::span(kDeclarations).first(kPrimitive.size());
constexpr std::span<const OperatorDeclaration> kExtensionOps =
    std::span(kDeclarations).subspan(kPrimitive.size(), kExtension.size());
constexpr std::span<const OperatorDeclaration> kStandardOps =
    std::span(kDeclarations).subspan(kFirstStandard);

constexpr OpsetDeclaration kOnnxV1Opset = {"primitive", kOnnxDomain, kOnnxVersion, kPrimitiveOps};
constexpr OpsetDeclaration kExtensionOpset = {"extension", kExtensionDomain, kExtensionVersion,
                                              kExtensionOps};
constexpr OpsetDeclaration kStandardOpset = {"standard", kStandardDomain, kStandardVersion,
                                             kStandardOps};

Kernel OperatorDefinition::PrepareKernel(NodeSetup& node) const {
  Kernel kernel =
      prepare != nullptr ? prepare(node) : PrepareFromRow(node, *FindRow(declaration.name));
  node.RefuseUnreadAttributes();
  return kernel;
}

std::span<const OperatorDefinition> AllOperators() { return kDefinitions; }

const OperatorDefinition* FindOperator(std::string_view domain, std::string_view name) {
  if (!NormalizeDomain(domain).empty()) return nullptr;
  for (const OperatorDefinition& definition : kDefinitions) {
    if (definition.declaration.name == name) return &definition;
  }
  return nullptr;
}

std::string VersionProblem(const OperatorDeclaration& declaration, int64_t opset) {
  if (opset > kNewestOnnxOpset) {
    return Text("unsupported opset ", opset, ": the newest that lanewise knows is ",
                kNewestOnnxOpset);
  }
  if (opset >= declaration.since()) return "";
  return Text("unsupported opset ", opset, " for ", declaration.name, ", which needs ",
              declaration.since(), " or later");
}

}  // namespace lanewise
