// The functions that prepare each operator's kernel, by the file that defines them.
#ifndef LANEWISE_OPSET_OPERATORS_H_
#define LANEWISE_OPSET_OPERATORS_H_

#include "kernels/elementwise/rows.h"
#include "opset/schema/kernel.h"
#include "opset/schema/node_setup.h"

namespace lanewise {

using Prepare = Kernel(NodeSetup& node);

// elementwise_ops.cc
Kernel PrepareFromRow(NodeSetup& node, const ElementwiseRow& row);
Prepare PrepareBitShift, PrepareCast, PrepareCastLike, PrepareClip, PrepareErf, PrepareGelu,
    PrepareMax, PrepareMean, PrepareMin, PrepareMod, PreparePRelu, PrepareShrink, PrepareSum;

// power_ops.cc
Prepare PreparePow;

// creation_ops.cc
Prepare PrepareConstant, PrepareConstantOfShape, PrepareEyeLike, PrepareOnes, PrepareRange,
    PrepareShape, PrepareSize, PrepareZeros;
// view_ops.cc
Prepare PrepareFlatten, PrepareIdentity, PrepareReshape, PrepareSqueeze, PrepareUnsqueeze;
// copy_ops.cc
Prepare PrepareConcat, PrepareSlice, PrepareSplit, PrepareTranspose;
// repeat_ops.cc
Prepare PrepareDepthToSpace, PrepareExpand, PrepareSpaceToDepth, PrepareTile;
// pad_ops.cc
Prepare PreparePad, PrepareTrilu;
// index_ops.cc
Prepare PrepareCompress, PrepareGather, PrepareGatherElements, PrepareGatherND, PrepareNonZero,
    PrepareOneHot, PrepareScatterElements, PrepareScatterND;
// resize_op.cc
Prepare PrepareResize;
// conv_ops.cc
Prepare PrepareConv, PrepareConvTranspose;
// pool_ops.cc
Prepare PrepareAveragePool, PrepareMaxPool;
// inference_ops.cc
Prepare PrepareBatchNormalization, PrepareDropout;
// control_ops.cc
Prepare PrepareIf, PrepareLoop;

// reduce_ops.cc
Prepare PrepareGlobalAveragePool, PrepareGlobalMaxPool, PrepareReduceL1, PrepareReduceL2,
    PrepareReduceLogSum, PrepareReduceLogSumExp, PrepareReduceMax, PrepareReduceMean,
    PrepareReduceMin, PrepareReduceProd, PrepareReduceSum, PrepareReduceSumSquare;
// line_ops.cc
Prepare PrepareCumSum, PrepareHardmax, PrepareLogSoftmax, PrepareLpNormalization, PrepareSoftmax;
// ranking_ops.cc
Prepare PrepareArgMax, PrepareArgMin, PrepareTopK;
// normalization_ops.cc
Prepare PrepareGroupNormalization, PrepareInstanceNormalization, PrepareLayerNormalization,
    PrepareRMSNormalization;

// product_ops.cc
Prepare PrepareDot, PrepareGemm, PrepareMatMul;

}  // namespace lanewise

#endif  // LANEWISE_OPSET_OPERATORS_H_
