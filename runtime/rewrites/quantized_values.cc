#include "runtime/rewrites/quantized_values.h"

#include <algorithm>
#include <limits>

#include "core/attributes.h"
#include "dispatch/elementwise/conversion.h"

namespace lanewise {

namespace {

bool IsInEitherDomain(const FlatNode* node, std::string_view name) {
  return node != nullptr && node->definition != nullptr &&
         node->definition->declaration.name == name;
}

// The bounds of a Relu, or of a Clip whose bounds are constant and in order.
std::optional<std::pair<float, float>> ClampOf(const Editor& editor, const FlatNode* node) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (Matches(node, "Relu")) return std::pair(0.0f, std::numeric_limits<float>::infinity());
  if (!Matches(node, "Clip") || node->opset < 11) return std::nullopt;
  const auto bound = [&](size_t i, double none) {
    return i < node->inputs.size() && node->inputs[i] != kNoValue ? editor.Scalar(node->inputs[i])
                                                                  : none;
  };
  const std::optional<double> low = bound(1, -kInfinity);
  const std::optional<double> high = bound(2, kInfinity);
  if (!low || !high || !(*low <= *high)) return std::nullopt;
  return std::pair(static_cast<float>(*low), static_cast<float>(*high));
}

}  // namespace

bool IsQuantize(const FlatNode* node) { return IsInEitherDomain(node, "QuantizeLinear"); }
bool IsDequantize(const FlatNode* node) { return IsInEitherDomain(node, "DequantizeLinear"); }

std::variant<Coding, std::string_view> CodingOf(const Editor& editor, const FlatNode& node) {
  using enum ElementType;
  const ValueId codes = IsQuantize(&node) ? node.outputs[0] : node.inputs[0];
  const ValueId floats = IsQuantize(&node) ? node.inputs[0] : node.outputs[0];
  Coding coding{editor.TypeOf(codes), node.inputs[1],
                node.inputs.size() > 2 ? node.inputs[2] : kNoValue};
  const Tensor scale = editor.Constant(coding.scale);
  const Tensor zero_point = editor.Constant(coding.zero_point);
  if (!coding.is_bytes() && coding.type != kInt32)
    return "an operand's codes are not int8 or uint8";
  if (!scale.defined() || (coding.zero_point != kNoValue && !zero_point.defined()))
    return "an operand's scale or zero point is not constant";
  const std::optional<int64_t> precision = AttributeOr<int64_t>(node.attributes, "precision", 0);
  if (scale.type() != kFloat32 || editor.TypeOf(floats) != kFloat32 ||
      (precision != 0 && precision != static_cast<int64_t>(kFloat32)))
    return "an operand's scale is not float32";
  if (AttributeOr<int64_t>(node.attributes, "block_size", 0) != 0)
    return "an operand is quantised in blocks";

  constexpr std::string_view kMisshapen =
      "an operand's scales do not match an axis of known length";
  if (zero_point.defined() && zero_point.size() != scale.size()) return kMisshapen;
  if (scale.size() == 1) return coding;
  const PartialShape shape = editor.ShapeOf(codes);
  const std::optional<int64_t> axis = AttributeOr<int64_t>(node.attributes, "axis", 1);
  const auto rank = static_cast<int64_t>(shape ? shape->rank() : 0);
  if (!shape || !axis || *axis < -rank || *axis >= rank) return kMisshapen;
  coding.axis = static_cast<size_t>((*axis + rank) % rank);
  if (scale.shape() != Shape{std::max<int64_t>((*shape)[*coding.axis], 1)} || zero_point.rank() > 1)
    return kMisshapen;
  return coding;
}

std::optional<ByteQuantization> PerTensor(const Editor& editor, const Coding& coding) {
  if (!coding.is_bytes() || coding.axis) return std::nullopt;
  const float scale = editor.Constant(coding.scale).values<float>()[0];
  if (!(scale >= 0x1p-60f && scale <= 0x1p60f)) return std::nullopt;
  const Tensor zero_point = editor.Constant(coding.zero_point);
  return ByteQuantization{
      coding.type, scale,
      zero_point.defined() ? static_cast<int32_t>(ScalarValue(editor.device(), zero_point)) : 0};
}

std::optional<QuantizedResult> FindQuantizedResult(const Editor& editor, ValueId value,
                                                   bool may_clamp) {
  std::vector<const FlatNode*> nodes{editor.SoleReader(value)};
  const auto clamp = may_clamp ? ClampOf(editor, nodes[0]) : std::nullopt;
  if (clamp) nodes.push_back(editor.SoleReader(nodes[0]->outputs[0]));
  if (!IsQuantize(nodes.back())) return std::nullopt;
  const auto found = CodingOf(editor, *nodes.back());
  const auto* coding = std::get_if<Coding>(&found);
  const auto quantization = coding != nullptr ? PerTensor(editor, *coding) : std::nullopt;
  if (!quantization) return std::nullopt;
  // Quantising keeps the order of values, so clamping the codes gives the same.
  std::optional<CodeRange> range;
  if (clamp) range = {quantization->CodeOf(clamp->first), quantization->CodeOf(clamp->second)};
  return QuantizedResult{std::move(nodes), *coding, range};
}

}  // namespace lanewise
