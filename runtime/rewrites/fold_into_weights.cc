#include <algorithm>
#include <cmath>
#include <optional>

#include "dispatch/elementwise/elementwise.h"
#include "runtime/rewrites/channel_affine.h"
#include "runtime/rewrites/rewrites.h"

namespace lanewise {
namespace {

class WeightFolder {
 public:
  explicit WeightFolder(Editor& editor) : editor_(editor) {}

  // The Conv moves to its reader's place, and is visited again there.
  bool Rewrite(FlatNode& conv) {
    if (!conv.Is("Conv")) return false;
    // Each fold copies the weights, so a long chain of them would take long to load.
    constexpr int kMostFolds = 4;
    if (std::ranges::count(conv.fused_types, '+') >= kMostFolds) return false;
    const Tensor weights = editor_.Constant(conv.inputs[1]);
    FlatNode* reader = editor_.SoleReader(conv.outputs[0]);
    if (!weights.defined() || weights.rank() < 3 || reader == nullptr) return false;
    const Shape list{weights.shape()[0]};
    Tensor bias =
        conv.inputs.size() > 2
            ? editor_.Widened(editor_.Constant(conv.inputs[2]))
            : editor_.Evaluate("Expand",
                               {ScalarTensor(editor_.device(), 0, ComputeType(weights.type())),
                                Tensor::From<int64_t>({1}, {list[0]})});
    if (!bias.defined() || bias.shape() != list) return false;
    const std::optional<ChannelAffine> affine = AffineOf(*reader, conv.outputs[0], weights);
    if (!affine) return false;

    // Scaled weights are a copy, which would be made for each of many readers.
    constexpr size_t kMostSharers = 2;
    if (affine->factor.defined() && editor_.ReadCount(conv.inputs[1]) > kMostSharers) return false;

    // 16-bit weights stay in float32 once they are scaled, so that they are not rounded again.
    FlatNode folded = TakingOver(conv, *reader);
    if (affine->mean.defined()) bias = editor_.Evaluate("Sub", {bias, affine->mean});
    if (affine->factor.defined()) {
      Shape column = affine->factor.shape();
      while (column.rank() < weights.rank()) column.push_back(1);
      folded.inputs[1] = editor_.NewConstant(
          editor_.Evaluate("Mul", {editor_.Widened(weights), affine->factor.Reshaped(column)}));
      bias = editor_.Evaluate("Mul", {bias, affine->factor});
    }
    if (affine->shift.defined()) bias = editor_.Evaluate("Add", {bias, affine->shift});
    folded.inputs.resize(2);
    folded.inputs.push_back(editor_.NewConstant(bias));
    editor_.Replace(*reader, std::move(folded));
    return true;
  }

 private:
  // An infinite factor would turn each weight, and then every sum, into NaN.
  bool IsFinite(const Tensor& list) const {
    for (size_t i = 0; i < list.size(); ++i) {
      if (!std::isfinite(ScalarValue(editor_.device(), list, i))) return false;
    }
    return true;
  }

  std::optional<ChannelAffine> AffineOf(const FlatNode& reader, ValueId value,
                                        const Tensor& weights) const {
    std::optional<ChannelAffine> affine = AffineOfBatchNormalization(editor_, reader);
    if (affine && affine->factor.shape()[0] != weights.shape()[0]) return std::nullopt;
    if (Matches(&reader, "Mul") || Matches(&reader, "Add")) {
      const Tensor constant = editor_.Constant(OtherInput(reader, value));
      const size_t spatial = weights.rank() - 2;
      const bool by_channel = constant.rank() > spatial &&
                              std::cmp_equal(constant.size(), weights.shape()[0]) &&
                              constant.shape()[constant.rank() - 1 - spatial] == weights.shape()[0];
      if (!constant.defined() || constant.rank() > weights.rank() ||
          (constant.size() != 1 && !by_channel))
        return std::nullopt;
      (reader.Is("Mul") ? affine.emplace().factor : affine.emplace().shift) =
          editor_.Widened(constant).Reshaped({constant.shape().element_count()});
    }
    return affine && IsFinite(affine->factor) ? affine : std::nullopt;
  }

  Editor& editor_;
};

}  // namespace

bool FoldIntoWeights(Editor& editor) {
  WeightFolder folder(editor);
  return editor.ForEachNode([&](FlatNode& node) { return folder.Rewrite(node); });
}

}  // namespace lanewise
