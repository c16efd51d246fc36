
#include "runtime/graph/node_order.h"
#include "runtime/rewrites/rewrites.h"

namespace lanewise {

void Optimize(FlatModel& model, Device& device) {
  for (Rewrite* rewrite :
       {FoldConstants, MergeDuplicates, RecogniseActivations, RecogniseNormalizations,
        FoldIntoWeights, MoveChannelsLast, MergeTransposes, FoldTransposesIntoProducts,
        FuseAttention, FuseEpilogues, MarkShapeArithmetic, FuseElementwiseRegions}) {
    if (rewrite(model, device)) RemoveDeadNodes(model);
  }
}

}  // namespace lanewise
