// Puts each target's table together. It is constant-initialised, so nothing runs at load.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/table.cc"
#include <hwy/foreach_target.h>

#include "kernels/table_parts-inl.h"

namespace lanewise::HWY_NAMESPACE {

constexpr const ElementwiseFamily* kFamilies[] = {
    &kArithmeticFamily,  &kActivationFamily, &kComparisonFamily, &kDivisionFamily,
    &kExponentialFamily, &kPowerFamily,      &kBitwiseFamily,    &kTrigonometricFamily,
};

constinit const KernelTable kTable = {
    .elementwise = kFamilies,
    .chain = kChainKernel,
    .cast = kCastKernels,
    .movement = kMovementKernels,
    .reduce = kReduceKernels,
    .transpose = kTransposeKernels,
    .normalize = kNormalizeKernels,
    .scan = kScanKernels,
    .matmul = kMatMulKernels,
    .scaled = kScaledKernels,
    .window = kWindowKernels,
    .plane = kPlaneKernels,
    .winograd = kWinogradKernels,
    .integer = kIntegerKernels,
    .quantize = kQuantizeKernels,
    .narrow = kNarrowKernels,
    .blockwise = kBlockwiseKernels,
    .attention = kAttentionKernels,
    .recurrence = kRecurrenceKernels,
    .lstm = kLstmKernels,
    .fourier = kFourierKernels,
    .random = kRandomKernels,
    .vision = kVisionKernels,
    .elimination = kEliminationKernels,
};

}  // namespace lanewise::HWY_NAMESPACE
