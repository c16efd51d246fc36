#include "runtime/rewrites/rewrites.h"

namespace lanewise {

void Optimize(FlatModel& model, Device& device) {
  Editor editor(model, device);
  const auto apply = [&](Rewrite* rewrite) {
    const bool changed = rewrite(editor);
    if (changed) editor.Compact();
    return changed;
  };
  // Merging also precedes folding, or each reader of a shared weight would fold its own copy.
  for (Rewrite* rewrite : {RemoveNoOps, MergeDuplicates, FoldConstants}) apply(rewrite);
  // A branch that is inlined may make the next condition constant.
  constexpr int kMostRounds = 4;
  for (int round = 0; round < kMostRounds && apply(InlineConstantBranches); ++round)
    apply(FoldConstants);
  apply(FuseIntegerProducts);
  apply(FuseBlockwiseProducts);
  if (apply(KeepInBytes)) apply(FoldSmallDequantizations);
  for (Rewrite* rewrite : {RemoveNoOps,
                           SqueezeConstants,
                           MergeDuplicates,
                           RecogniseActivations,
                           RecogniseNormalizations,
                           SplitSkipNormalizations,
                           FoldPadsIntoConvolutions,
                           FoldIntoWeights,
                           ZeroSubnormalWeights,
                           MoveChannelsLast,
                           SimplifyHeadSplits,
                           MergeTransposes,
                           FoldTransposesIntoProducts,
                           TieEmbeddings,
                           MarkShapeArithmetic,
                           FuseAttention,
                           FuseEpilogues,
                           FoldTransposesIntoConvolutions,
                           FuseConvChains,
                           FuseJoinedConvs,
                           FuseGatedProducts,
                           FuseRowNorms,
                           FuseElementwiseRegions,
                           ShareScaledRows}) {
    apply(rewrite);
  }
}

}  // namespace lanewise
