#include "runtime/rewrites/quantized_products.h"

#include <algorithm>
#include <cstdlib>
#include <span>

#include "core/attributes.h"
#include "opset/schema/registry.h"

namespace lanewise {

namespace {

// The furthest that a code can lie from its zero point.
int64_t LargestDistance(const Editor& editor, const Coding& coding) {
  const auto [low, high] = RangeOfCodes(coding.type);
  const Tensor zero_points = editor.Constant(coding.zero_point);
  if (!zero_points.defined()) return std::max(-low, high);
  int distance = 0;
  for (const uint8_t byte :
       std::span(static_cast<const uint8_t*>(zero_points.data()), zero_points.size())) {
    const int zero_point = coding.type == ElementType::kInt8 ? static_cast<int8_t>(byte) : byte;
    distance = std::max({distance, zero_point - low, high - zero_point});
  }
  return distance;
}

// Whether the bias's int32 codes can be added straight to the product's sums: its scale is A's
// times B's, as quantisers make it, its zero point is 0, and no code exceeds `room` in magnitude.
bool IsInUnitsOfSums(const Editor& editor, const DequantizedValue& bias, float a_scale,
                     const Coding& b, int64_t room) {
  const Tensor codes = editor.Constant(bias.codes);
  if (codes.type() != ElementType::kInt32) return false;
  if (const Tensor zero_points = editor.Constant(bias.coding.zero_point);
      zero_points.defined() &&
      std::ranges::any_of(zero_points.values<int32_t>(), [](int32_t zero) { return zero != 0; }))
    return false;
  const std::span own_scales = editor.Constant(bias.coding.scale).values<float>();
  const std::span b_scales = editor.Constant(b.scale).values<float>();
  for (size_t i = 0; i < codes.size(); ++i) {
    if (own_scales[i % own_scales.size()] != a_scale * b_scales[i % b_scales.size()] ||
        std::abs(int64_t{codes.values<int32_t>()[i]}) > room)
      return false;
  }
  return true;
}

bool IsPlainGemm(const FlatNode& node) {
  return Matches(&node, "Gemm", {"alpha", "beta", "transA", "transB"}) &&
         AttributeOr<float>(node.attributes, "alpha", 1) == 1 &&
         AttributeOr<float>(node.attributes, "beta", 1) == 1 &&
         AttributeOr<int64_t>(node.attributes, "transA", 0) == 0 &&
         AttributeOr<int64_t>(node.attributes, "transB", 0);
}

}  // namespace

std::variant<ProductOfBytes, std::string_view> FuseQuantizedProduct(
    Editor& editor, const FlatNode& product,
    const std::function<const DequantizedValue*(ValueId)>& find) {
  const DequantizedValue* a = find(product.inputs[0]);
  const DequantizedValue* b = find(product.inputs[1]);
  if (a == nullptr) return "its first operand is not quantised";
  if (b == nullptr || !b->coding.is_bytes()) return "its second operand is not quantised";
  const std::optional<ByteQuantization> a_quantization = PerTensor(editor, a->coding);
  if (!a_quantization) return "its first operand lacks a single positive scale";

  const bool convolves = product.Is("Conv");
  const bool is_gemm = product.Is("Gemm");
  if (is_gemm &&
      (!IsPlainGemm(product) ||
       (product.opset >= 29 && editor.ShapeOf(product.inputs[0]).value_or(Dims()).rank() != 2)))
    return "it has alpha, beta, transA or more than two axes";
  if (!convolves && !is_gemm && !Matches(&product, "MatMul")) return "";
  const bool transposes = is_gemm && AttributeOr<int64_t>(product.attributes, "transB", 0) != 0;

  // These stay unknown where B's shape is not known.
  int64_t columns = kUnknownDim;
  int64_t depth = kUnknownDim;
  if (const PartialShape shape = editor.ShapeOf(product.inputs[1]); shape && shape->rank() >= 2) {
    const size_t axis = convolves || transposes ? 0 : shape->rank() - 1;
    if (b->coding.axis.value_or(axis) != axis) return "its weights have scales along their depth";
    columns = (*shape)[axis];
    depth = axis == 0 ? DimProduct(shape->from(1)) : (*shape)[axis - 1];
  } else if (b->coding.axis) {
    return "its weights have scales along their depth";
  }
  const int64_t largest_term =
      LargestDistance(editor, a->coding) * LargestDistance(editor, b->coding);
  const int64_t safe_depth = INT32_MAX / largest_term;
  constexpr std::string_view kMayWrap = "its sums might not fit int32";
  if (depth > safe_depth) return kMayWrap;

  ProductOfBytes fused{
      Redefined(product, FusedOperator(convolves ? "QuantizedConv" : "QuantizedMatMul"),
                {a->codes, a->coding.scale, a->coding.zero_point, b->codes, b->coding.scale,
                 b->coding.zero_point, kNoValue, kNoValue, kNoValue})};
  FlatNode& node = fused.node;
  if (!convolves) node.attributes.clear();
  if (is_gemm) node.attributes["transB"] = int64_t{transposes ? 1 : 0};
  const auto take_over = [&](const FlatNode* reader) {
    node = TakingOver(std::move(node), *reader);
    fused.absorbed.push_back(reader);
  };
  const auto is_bias = [&](ValueId value) {
    const PartialShape shape = editor.ShapeOf(value);
    return IsKnown(columns) && shape && shape->rank() == 1 && (*shape)[0] == columns;
  };

  ValueId bias = product.inputs.size() > 2 ? product.inputs[2] : kNoValue;
  if (bias != kNoValue && !is_bias(bias))
    return "its bias is not a list with an element for each column";
  if (const FlatNode* add = editor.SoleReader(node.outputs[0]);
      bias == kNoValue && !convolves && IsKnown(depth) && Matches(add, "Add")) {
    // A MatMul's bias is in a node of its own, which moves up here.
    const ValueId addend = OtherInput(*add, node.outputs[0]);
    if (is_bias(addend) && (editor.Constant(addend).defined() || find(addend) != nullptr)) {
      bias = addend;
      take_over(add);
    }
  }
  const DequantizedValue* integers = find(bias);
  const bool adds_integers = integers != nullptr && IsKnown(depth) &&
                             IsInUnitsOfSums(editor, *integers, a_quantization->scale, b->coding,
                                             INT32_MAX - depth * largest_term);
  node.inputs[8] = adds_integers ? integers->codes : bias;

  const std::optional<QuantizedResult> result =
      FindQuantizedResult(editor, node.outputs[0], IsKnown(depth));
  if (!IsKnown(depth)) {
    if (convolves || is_gemm || !result || b->coding.axis) return kMayWrap;
    node.attributes["safe_depth"] = safe_depth;
  }
  if (!result) return fused;
  std::ranges::for_each(result->nodes, take_over);
  node.inputs[6] = result->coding.scale;
  node.inputs[7] = result->coding.zero_point;
  if (result->range) EditFusion(node, [&](Fusion& fusion) { fusion.code_range = result->range; });
  return fused;
}

}  // namespace lanewise
