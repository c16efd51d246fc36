// Rewrites of a model whose types are solved. Each is a small pass that leaves a valid model, and
// returns whether it changed anything. What a pass leaves unused, RemoveDeadNodes clears away.
#ifndef LANEWISE_RUNTIME_REWRITES_REWRITES_H_
#define LANEWISE_RUNTIME_REWRITES_REWRITES_H_

#include "runtime/graph/flat_model.h"

namespace lanewise {

using Rewrite = bool(FlatModel& model, Device& device);

// Runs the nodes whose inputs are all constant, unless that would take long or much memory.
Rewrite FoldConstants;
// Reads past Identity and its like, and merges equal nodes and equal small constants.
Rewrite MergeDuplicates;
// Gelu in both forms, and Swish.
Rewrite RecogniseActivations;
// Layer and RMS normalisation over the last axis.
Rewrite RecogniseNormalizations;
// BatchNormalization, and Mul and Add by channel, into the constant weights of a Conv.
Rewrite FoldIntoWeights;
// Has convolutions take and give their channels last, and keeps them so from one to the next.
Rewrite MoveChannelsLast;
Rewrite MergeTransposes;
Rewrite FoldTransposesIntoProducts;
Rewrite FuseAttention;
// Bias, residual and activation, into the product or Conv before them.
Rewrite FuseEpilogues;
// Sets FlatNode::once_per_shape.
Rewrite MarkShapeArithmetic;
Rewrite FuseElementwiseRegions;

void RemoveDeadNodes(FlatModel& model);

// All of the above.
void Optimize(FlatModel& model, Device& device);

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_REWRITES_REWRITES_H_
