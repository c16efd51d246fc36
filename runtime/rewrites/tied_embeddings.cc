#include <cstring>
#include <optional>
#include <vector>

#include "dispatch/product/product.h"
#include "opset/microsoft/blockwise_operand.h"
#include "opset/schema/registry.h"
#include "runtime/rewrites/rewrites.h"

namespace lanewise {
namespace {

// Smaller tables are not worth the slower lookup. This also bounds how many a model can have.
constexpr size_t kLeastTableBytes = size_t{1} << 16;

// Also true if both are undefined.
bool HaveSameBytes(const Tensor& a, const Tensor& b) {
  return a.type() == b.type() && a.size() == b.size() &&
         (a.data() == b.data() || std::memcmp(a.data(), b.data(), a.byte_size()) == 0);
}

// Exporters often store the table and its transpose separately, so this compares their elements.
bool IsTransposeOf(const Tensor& table, const Tensor& weights) {
  const auto rows = static_cast<size_t>(table.shape()[0]);
  const auto depth = static_cast<size_t>(table.shape()[1]);
  if (weights.shape() != Shape{table.shape()[1], table.shape()[0]}) return false;
  bool same = true;
  WithKnownSize(ElementSize(table.type()), [&](auto size) {
    // A band of the table's rows stays in the cache while the weights' rows pass.
    constexpr size_t kBand = 32;
    for (size_t first = 0; first < rows && same; first += kBand) {
      for (size_t k = 0; k < depth; ++k) {
        for (size_t row = first; row < std::min(first + kBand, rows); ++row) {
          same &= std::memcmp(AddBytes(table.data(), (row * depth + k) * size),
                              AddBytes(weights.data(), (k * rows + row) * size), size) == 0;
        }
      }
    }
  });
  return same;
}

std::optional<FlatNode> TieFloats(const Editor& editor, const FlatNode& gather,
                                  const FlatNode& product) {
  if (!product.Is("MatMul") && !product.Is("Gemm")) return std::nullopt;
  const Tensor table = editor.Constant(gather.inputs[0]);
  const Tensor weights = editor.Constant(product.inputs[1]);
  const bool transposes = AttributeOr<int64_t>(product.attributes, "transB", 0) != 0 ||
                          (product.fusion && product.fusion->permutations[1] == Permutation{1, 0});
  // A single column is not packed, and a scaled product's weights are rounded.
  if (weights.type() != table.type() || table.shape()[0] == 1 ||
      ScalesProduct(editor.device(), table.type(), static_cast<size_t>(table.shape()[1]),
                    static_cast<size_t>(table.shape()[0])) ||
      !(transposes ? weights.shape() == table.shape() && HaveSameBytes(table, weights)
                   : IsTransposeOf(table, weights)))
    return std::nullopt;
  FlatNode tied =
      Redefined(gather, FusedOperator("GatherColumns"), {gather.inputs[1], product.inputs[1]});
  tied.attributes.clear();
  if (transposes) EditFusion(tied, [](Fusion& fusion) { fusion.permutations[1] = {1, 0}; });
  return tied;
}

std::optional<FlatNode> TieCodes(const Editor& editor, const FlatNode& gather,
                                 const FlatNode& product) {
  if (!IsMicrosoft(&product, "MatMulNBits") ||
      InputOrNone(product, NBitsInputs::kBlockOfDepth) != kNoValue)
    return std::nullopt;
  const Shape table = editor.Constant(gather.inputs[0]).shape();
  const auto of_product = [&](std::string_view name, int64_t fallback = 0) {
    return AttributeOr<int64_t>(product.attributes, name, fallback).value_or(0);
  };
  const int64_t bits = of_product("bits", 4);
  const int64_t block = of_product("block_size");
  const int64_t depth = of_product("K");
  if (bits <= 0 || block <= 0 || AttributeOr<int64_t>(gather.attributes, "bits", 4) != bits ||
      AttributeOr<int64_t>(gather.attributes, "block_size", 128) != block ||
      table[0] != of_product("N") || table[1] * (8 / bits) != depth || depth % block != 0 ||
      editor.Constant(gather.inputs[2]).shape() != Shape{table[0], depth / block})
    return std::nullopt;
  std::vector inputs{gather.inputs[1]};
  for (const auto [own, its] : {std::array<size_t, 2>{0, NBitsInputs::kCodes},
                                {2, NBitsInputs::kScales},
                                {3, NBitsInputs::kZeroPoints}}) {
    const std::array values{InputOrNone(gather, own), InputOrNone(product, its)};
    const auto is_fed = [&](ValueId value) {
      return value != kNoValue && !editor.Constant(value).defined();
    };
    if (std::ranges::any_of(values, is_fed) ||
        !HaveSameBytes(editor.Constant(values[0]), editor.Constant(values[1])))
      return std::nullopt;
    inputs.push_back(values[1]);
  }
  FlatNode tied = Redefined(gather, FusedOperator("GatherNBitsColumns"), std::move(inputs));
  tied.attributes = product.attributes;
  return tied;
}

// Whether the node takes whole rows of a large constant matrix.
bool LooksUpRows(const Editor& editor, const FlatNode& node) {
  const bool is_quantized = IsMicrosoft(&node, "GatherBlockQuantized");
  if (!is_quantized && !Matches(&node, "Gather", {"axis"})) return false;
  const Tensor table = editor.Constant(node.inputs[0]);
  if (table.rank() != 2 || table.byte_size() < kLeastTableBytes) return false;
  if (!is_quantized)
    return editor.IsFloat(node.inputs[0]) && AttributeOr<int64_t>(node.attributes, "axis", 0) == 0;
  const std::optional block_axis = AttributeOr<int64_t>(node.attributes, "quantize_axis", 1);
  return AttributeOr<int64_t>(node.attributes, "gather_axis", 0) == 0 &&
         (block_axis == 1 || block_axis == -1);
}

}  // namespace

bool TieEmbeddings(Editor& editor) {
  std::vector<const FlatNode*> products;
  editor.ForEachNode([&](const FlatNode& node) {
    if (node.traits().takes_epilogue &&
        editor.Constant(InputOrNone(node, 1)).byte_size() >= kLeastTableBytes)
      products.push_back(&node);
    return false;
  });
  return editor.ForEachNode([&](FlatNode& node) {
    if (!LooksUpRows(editor, node)) return false;
    for (const FlatNode* product : products) {
      if (auto tied = (node.Is("Gather") ? TieFloats : TieCodes)(editor, node, *product)) {
        editor.Replace(node, std::move(*tied));
        return true;
      }
    }
    return false;
  });
}

}  // namespace lanewise
