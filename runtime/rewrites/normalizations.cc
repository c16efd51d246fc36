// Recognises x / sqrt(mean(x^2) + epsilon) as RMSNormalization, or as LayerNormalization if x is
// y - mean(y). A constant scale after it joins in, and for LayerNormalization a bias too.
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "dispatch/elementwise/elementwise.h"
#include "runtime/rewrites/rewrites.h"

namespace lanewise {
namespace {

class NormalizationMatcher {
 public:
  explicit NormalizationMatcher(Editor& editor) : editor_(editor) {}

  bool Rewrite(FlatNode& node) const {
    if ((!Matches(&node, "Div") && !Matches(&node, "Mul")) || !editor_.IsFloat(node.outputs[0]))
      return false;
    for (size_t i = 0; i < (node.Is("Mul") ? 2 : 1); ++i) {
      const ValueId x = node.inputs[i];
      const ValueId deviation = node.Is("Div") ? node.inputs[1] : Inverted(node.inputs[1 - i]);
      if (const std::optional<float> epsilon = EpsilonOf(deviation, x))
        return Replace(node, x, *epsilon);
    }
    return false;
  }

 private:
  // Given 1 / x, mean(x) or x^2, these three return x. Given anything else, they return kNoValue.
  ValueId Inverted(ValueId value) const {
    if (const FlatNode* node = editor_.Producer(value, "Reciprocal")) return node->inputs[0];
    const FlatNode* node = editor_.Producer(value, "Div");
    return node != nullptr && editor_.Scalar(node->inputs[0]) == 1.0 ? node->inputs[1] : kNoValue;
  }

  ValueId Averaged(ValueId value) const {
    const FlatNode* mean =
        editor_.Producer(value, "ReduceMean", {"axes", "keepdims", "noop_with_empty_axes"});
    return mean != nullptr && AttributeOr<int64_t>(mean->attributes, "keepdims", 1) == 1 &&
                   editor_.ReducedAxes(*mean) == std::vector<int64_t>{-1}
               ? mean->inputs[0]
               : kNoValue;
  }

  ValueId Squared(ValueId value) const {
    if (const FlatNode* node = editor_.Producer(value, "Pow"))
      return editor_.Scalar(node->inputs[1]) == 2.0 ? node->inputs[0] : kNoValue;
    const FlatNode* node = editor_.Producer(value, "Mul");
    return node != nullptr && node->inputs[0] == node->inputs[1] ? node->inputs[0] : kNoValue;
  }

  std::optional<float> EpsilonOf(ValueId deviation, ValueId x) const {
    const FlatNode* root = editor_.Producer(deviation, "Sqrt");
    const FlatNode* sum = root != nullptr ? editor_.Producer(root->inputs[0], "Add") : nullptr;
    for (size_t i = 0; sum != nullptr && i < 2; ++i) {
      const std::optional<double> epsilon = editor_.Scalar(sum->inputs[i]);
      if (epsilon && static_cast<float>(*epsilon) == *epsilon &&
          Squared(Averaged(sum->inputs[1 - i])) == x)
        return static_cast<float>(*epsilon);
    }
    return std::nullopt;
  }

  // The sole reader of `value`, if it is `op` with a constant scalar or list of `length` elements.
  // A `length` of 0 accepts any number.
  FlatNode* AffineStep(ValueId value, std::string_view op, size_t length) const {
    FlatNode* reader = editor_.SoleReader(value);
    if (!Matches(reader, op)) return nullptr;
    const Tensor list = editor_.Constant(OtherInput(*reader, value));
    return list.defined() && list.rank() <= 1 && (length == 0 || list.size() == length) ? reader
                                                                                        : nullptr;
  }

  bool Replace(FlatNode& node, ValueId x, float epsilon) const {
    const FlatNode* difference = editor_.Producer(x, "Sub");
    const bool centres =
        difference != nullptr && Averaged(difference->inputs[1]) == difference->inputs[0];
    FlatNode* scale = AffineStep(node.outputs[0], "Mul", 0);
    const ValueId factors =
        scale != nullptr
            ? OtherInput(*scale, node.outputs[0])
            : editor_.NewConstant(ScalarTensor(editor_.device(), 1, editor_.TypeOf(x)));
    FlatNode* bias = scale != nullptr && centres
                         ? AffineStep(scale->outputs[0], "Add", editor_.Constant(factors).size())
                         : nullptr;
    std::vector<ValueId> inputs = {centres ? difference->inputs[0] : x, factors};
    if (bias != nullptr) inputs.push_back(OtherInput(*bias, scale->outputs[0]));
    FlatNode& last = bias != nullptr ? *bias : scale != nullptr ? *scale : node;
    FlatNode fused = MakeNode(last, centres ? "LayerNormalization" : "RMSNormalization",
                              std::move(inputs), last.outputs[0], {{"epsilon", epsilon}});
    EditFusion(fused, [](Fusion& fusion) { fusion.broadcasts_both_ways = true; });
    editor_.Replace(last, std::move(fused));
    return true;
  }

  Editor& editor_;
};

}  // namespace

bool RecogniseNormalizations(Editor& editor) {
  const NormalizationMatcher matcher(editor);
  return editor.ForEachNode([&](FlatNode& node) { return matcher.Rewrite(node); });
}

}  // namespace lanewise
