// Rewrites of a model whose types are solved and whose Constant nodes are lifted. Each is a small
// pass that leaves a valid model, and returns whether it changed anything.
//
// A pass names only the operators in its patterns. For all others it goes by their traits.
#ifndef LANEWISE_RUNTIME_REWRITES_REWRITES_H_
#define LANEWISE_RUNTIME_REWRITES_REWRITES_H_

#include "runtime/rewrites/editor.h"

namespace lanewise {

using Rewrite = bool(Editor& editor);

// ---- These bring a graph to one spelling.

// Bypasses Identity, Dropout, casts to the same type, and views that keep their input's shape.
Rewrite RemoveNoOps;
// Merges equal deterministic nodes, and equal small constants.
Rewrite MergeDuplicates;
// Infers the shapes, and meanwhile runs the nodes whose inputs are known, unless that would take
// long or much memory. Nodes that dequantise are left for the patterns below.
Rewrite FoldConstants;
// The same, but it also runs those that dequantise few elements.
Rewrite FoldSmallDequantizations;
// Replaces an If whose condition is constant with its branch.
Rewrite InlineConstantBranches;
// Drops the leading axes of size 1 from the constant operands of elementwise nodes, where the
// result keeps its rank. One element thus becomes a scalar, and a broadcast bias a list.
Rewrite SqueezeConstants;

// ---- These find patterns.

// MatMulInteger or ConvInteger, Cast and Mul, as dynamic quantisation writes them.
Rewrite FuseIntegerProducts;
// DequantizeLinear by blocks and then MatMul or Gemm, into MatMulNBits.
Rewrite FuseBlockwiseProducts;
// Operators between DequantizeLinear and QuantizeLinear, into operators on bytes. Returns whether
// the model is quantised at all.
Rewrite KeepInBytes;
// Gelu in both forms, and Swish.
Rewrite RecogniseActivations;
// Layer and RMS normalisation over the last axis.
Rewrite RecogniseNormalizations;
// SkipSimplifiedLayerNormalization after a MatMulNBits, into an Add and an RMSNormalization, which
// can then join the products on both sides.
Rewrite SplitSkipNormalizations;
// A Pad with zeros, into the `pads` of the Conv after it.
Rewrite FoldPadsIntoConvolutions;
// BatchNormalization, and Mul and Add by channel, into the constant weights of a Conv.
Rewrite FoldIntoWeights;
// Zeroes the subnormals among the constant weights and biases of large Convs and products.
Rewrite ZeroSubnormalWeights;
// Has convolutions take and give their channels last, and keeps them so from one to the next.
Rewrite MoveChannelsLast;
// Reorders or drops the Slices and Reshapes that hide the Transposes of attention's heads.
Rewrite SimplifyHeadSplits;
Rewrite MergeTransposes;
Rewrite FoldTransposesIntoProducts;
// Has an embedding read the packed weights of a product that holds the same numbers.
Rewrite TieEmbeddings;
// Sets FlatNode::once_per_shape.
Rewrite MarkShapeArithmetic;
Rewrite FuseAttention;
// Bias, residual and activation, into the operator before them.
Rewrite FuseEpilogues;
// The Transposes to and from channels last, into the convolution beside them.
Rewrite FoldTransposesIntoConvolutions;
// Pointwise and depthwise Convs with a wide image between them, into one step.
Rewrite FuseConvChains;
// A Concat of channels, into the Conv that reads it.
Rewrite FuseJoinedConvs;
// Two MatMulNBits of one input and the elementwise node that joins them, into one.
Rewrite FuseGatedProducts;
// RMS normalisation, into the MatMulNBits after it.
Rewrite FuseRowNorms;
Rewrite FuseElementwiseRegions;
// Under the fast precision, converts a value to int16 once for all the products that read it.
Rewrite ShareScaledRows;

// All of the above.
void Optimize(FlatModel& model, Device& device);

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_REWRITES_REWRITES_H_
