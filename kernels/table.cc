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
    kFamilies,         kCastKernels,       kMovementKernels, kReduceKernels,  kTransposeKernels,
    kNormalizeKernels, kScanKernels,       kMatMulKernels,   kScaledKernels,  kWindowKernels,
    kWinogradKernels,  kIntegerKernels,    kQuantizeKernels, kNarrowKernels,  kBlockwiseKernels,
    kAttentionKernels, kRecurrenceKernels, kLstmKernels,     kFourierKernels, kRandomKernels,
    kVisionKernels,    kEliminationKernels};

}  // namespace lanewise::HWY_NAMESPACE
