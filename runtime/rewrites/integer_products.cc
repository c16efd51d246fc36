// Fuses Mul(Cast(MatMulInteger or ConvInteger), scale). The kernel rounds as those nodes do, so the
// result is identical bit for bit.

#include <utility>
#include "opset/schema/registry.h"
#include "runtime/rewrites/rewrites.h"

namespace lanewise {

namespace {

// Whether the scale is one number, or one for each of the product's `length` output channels, which
// lie `from_back` axes before the last. It may have at most `least_rank` axes, so that it does not
// raise the result's rank.
bool ScalesColumns(const PartialShape& scale, size_t least_rank, int64_t length, size_t from_back) {
  if (!scale || !scale->all_known() || scale->rank() > least_rank) return false;
  const int64_t count = DimProduct(*scale);
  return count == 1 || (count == length && scale->rank() > from_back &&
                        (*scale)[scale->rank() - 1 - from_back] == length);
}

}  // namespace

bool FuseIntegerProducts(Editor& editor) {
  return editor.ForEachNode([&](FlatNode& node) {
    const bool convolves = node.Is("ConvInteger");
    if (!convolves && !Matches(&node, "MatMulInteger")) return false;
    const FlatNode* cast = editor.SoleReader(node.outputs[0]);
    if (!Matches(cast, "Cast", {"to", "saturate"}) ||
        editor.TypeOf(cast->outputs[0]) != ElementType::kFloat32)
      return false;
    FlatNode* mul = editor.SoleReader(cast->outputs[0]);
    const PartialShape weights = editor.ShapeOf(node.inputs[1]);
    if (!Matches(mul, "Mul") || !weights || weights->rank() < 2) return false;

    const ValueId scale = OtherInput(*mul, cast->outputs[0]);
    const PartialShape result = editor.ShapeOf(node.outputs[0]);
    const size_t rank = weights->rank();
    if (convolves ? !ScalesColumns(editor.ShapeOf(scale), rank, (*weights)[0], rank - 2)
                  : !ScalesColumns(editor.ShapeOf(scale), result ? result->rank() : 1,
                                   weights->back(), 0))
      return false;

    // The scale is usually A's times B's, which the operator can multiply itself.
    std::pair<ValueId, ValueId> scales{kNoValue, scale};
    if (const FlatNode* factors = editor.Producer(scale, "Mul")) {
      for (const ValueId factor : factors->inputs) {
        if (editor.ShapeOf(factor).value_or(Dims{0}).rank() == 0)
          scales = {factor, OtherInput(*factors, factor)};
      }
    }
    const auto input = [&](size_t i) { return InputOrNone(node, i); };
    editor.Replace(
        *mul, Redefined(TakingOver(TakingOver(node, *cast), *mul),
                        FusedOperator(convolves ? "QuantizedConv" : "QuantizedMatMul"),
                        {input(0), scales.first, input(2), input(1), scales.second, input(3)}));
    return true;
  });
}

}  // namespace lanewise
