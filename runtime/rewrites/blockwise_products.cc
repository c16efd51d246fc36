#include <map>
#include <optional>
#include <vector>

#include "core/bit_stream.h"
#include "dispatch/blockwise/blockwise_weights.h"
#include "dispatch/quantized/narrow.h"
#include "opset/schema/registry.h"
#include "runtime/rewrites/rewrites.h"

namespace lanewise {
namespace {

constexpr TypeSet kSignedCodeTypes{ElementType::kInt2, ElementType::kInt4, ElementType::kInt8};
constexpr TypeSet kUnsignedCodeTypes{ElementType::kUint2, ElementType::kUint4, ElementType::kUint8};

// The constant inputs of a DequantizeLinear whose blocks run along a product's depth.
struct BlockedWeights {
  BlockwiseShape shape;
  size_t depth_axis;
  Tensor codes;
  Tensor scales;
  // May be undefined.
  Tensor zero_points;
};

std::optional<BlockedWeights> FindBlockedWeights(const Editor& editor, ValueId value,
                                                 size_t depth_axis) {
  const FlatNode* node = editor.Producer(value, "DequantizeLinear", {"axis", "block_size"});
  if (node == nullptr || node->opset < 21) return std::nullopt;
  const ValueId zero_points = InputOrNone(*node, 2);
  BlockedWeights found{{},
                       depth_axis,
                       editor.Constant(node->inputs[0]),
                       editor.Constant(node->inputs[1]),
                       editor.Constant(zero_points)};
  const int64_t block = AttributeOr<int64_t>(node->attributes, "block_size", 0).value_or(0);
  const std::optional axis = AttributeOr<int64_t>(node->attributes, "axis", 1);
  const auto wanted = static_cast<int64_t>(depth_axis);
  if (found.codes.rank() != 2 || found.codes.size() == 0 ||
      !(kSignedCodeTypes | kUnsignedCodeTypes).contains(found.codes.type()) ||
      !kFloat32OrHalfTypes.contains(found.scales.type()) || (axis != wanted && axis != wanted - 2))
    return std::nullopt;
  const Shape& stored = found.codes.shape();
  // The last block is padded, so it may not be much longer than the weights.
  if (block <= 0 || block % 16 != 0 || block > 2 * stored[depth_axis] + 256 ||
      stored[0] > INT32_MAX / 4 || stored[1] > INT32_MAX / 4)
    return std::nullopt;
  found.shape = {ElementBits(found.codes.type()), static_cast<size_t>(block),
                 static_cast<size_t>(stored[depth_axis]),
                 static_cast<size_t>(stored[1 - depth_axis])};
  const Shape blocks = WithDim(stored, depth_axis, static_cast<int64_t>(found.shape.blocks()));
  if (found.scales.shape() != blocks ||
      (zero_points != kNoValue && found.zero_points.shape() != blocks))
    return std::nullopt;
  return found;
}

// The inputs B, scales and zero_points of the MatMulNBits with these weights.
std::array<ValueId, 3> StoreAsNBits(Editor& editor, const BlockedWeights& weights) {
  const BlockwiseShape& shape = weights.shape;
  const auto by_columns = [&](const Tensor& matrix) {
    return weights.depth_axis == 0 ? editor.Evaluate("Transpose", {matrix}) : matrix;
  };
  // Flipping the sign bit adds the same number to codes and to zero points.
  const bool is_signed = kSignedCodeTypes.contains(weights.codes.type());
  const uint8_t flip = is_signed ? 1 << (shape.bits - 1) : 0;
  const auto repack = [&](const Tensor& matrix, size_t length, size_t bytes) {
    Tensor packed = editor.device().cache().Allocate(
        ElementType::kUint8, {static_cast<int64_t>(shape.columns), static_cast<int64_t>(bytes)});
    const Tensor unpacked = !matrix.defined() ? matrix
                            : IsPacked(matrix.type())
                                ? by_columns(Unpacked(editor.device(), matrix))
                                : by_columns(matrix);
    const auto* next = static_cast<const uint8_t*>(unpacked.data());
    BitWriter writer(static_cast<uint8_t*>(packed.mutable_data()));
    for (size_t column = 0; column < shape.columns; ++column) {
      for (size_t k = 0; k < bytes * 8 / shape.bits; ++k)
        writer.Write(next != nullptr && k < length ? *next++ ^ flip : flip, shape.bits);
    }
    return editor.NewConstant(std::move(packed));
  };
  return {repack(weights.codes, shape.depth, shape.code_bytes()),
          editor.NewConstant(by_columns(weights.scales)),
          repack(weights.zero_points, shape.blocks(), shape.zero_point_bytes())};
}

// Whether a Gemm neither scales anything nor transposes A.
bool IsPlainGemm(const Editor& editor, const FlatNode& node) {
  const PartialShape a = editor.ShapeOf(node.inputs[0]);
  return a && a->rank() == 2 && AttributeOr<int64_t>(node.attributes, "transA", 0) == 0 &&
         AttributeOr<float>(node.attributes, "alpha", 1) == 1 &&
         AttributeOr<float>(node.attributes, "beta", 1) == 1;
}

}  // namespace

bool FuseBlockwiseProducts(Editor& editor) {
  // The repacked weights for each dequantised value, since several products may read the same one.
  std::map<ValueId, std::array<ValueId, 3>> stored;
  return editor.ForEachNode([&](FlatNode& node) {
    if (!Matches(&node, "MatMul") &&
        !(Matches(&node, "Gemm", {"alpha", "beta", "transA", "transB"}) &&
          IsPlainGemm(editor, node)))
      return false;
    ValueId b = node.inputs[1];
    bool transposes = AttributeOr<int64_t>(node.attributes, "transB", 0) != 0;
    const FlatNode* transpose = editor.Producer(b, "Transpose", {"perm"});
    if (transpose != nullptr &&
        (transpose->attributes.empty() || PermutationOf(transpose) == Permutation{1, 0})) {
      b = transpose->inputs[0];
      transposes = !transposes;
    }
    const std::optional<BlockedWeights> weights = FindBlockedWeights(editor, b, transposes ? 1 : 0);
    if (!weights) return false;
    const auto [bits, block_depth, depth, columns] = weights->shape;
    const ValueId bias = InputOrNone(node, 2);
    if (bias != kNoValue && editor.Constant(bias).shape() != Shape{static_cast<int64_t>(columns)})
      return false;
    if (!stored.contains(b)) stored[b] = StoreAsNBits(editor, *weights);
    const auto [codes, scales, zero_points] = stored[b];
    FlatNode product = Redefined(node, *FindOperator(kMicrosoftDomain, "MatMulNBits"),
                                 {node.inputs[0], codes, scales, zero_points, kNoValue, bias});
    product.op_type = "MatMulNBits";
    product.attributes = {{"K", static_cast<int64_t>(depth)},
                          {"N", static_cast<int64_t>(columns)},
                          {"bits", static_cast<int64_t>(bits)},
                          {"block_size", static_cast<int64_t>(block_depth)}};
    editor.Replace(node, std::move(product));
    return true;
  });
}

}  // namespace lanewise
