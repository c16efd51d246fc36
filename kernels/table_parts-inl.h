// The parts of one target's table. Each is defined in the source file that it is named after.
#if defined(LANEWISE_KERNELS_TABLE_PARTS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_TABLE_PARTS_INL_H_
#undef LANEWISE_KERNELS_TABLE_PARTS_INL_H_
#else
#define LANEWISE_KERNELS_TABLE_PARTS_INL_H_
#endif

#include <hwy/highway.h>

#include "kernels/kernel_table.h"

#if HWY_HAVE_SCALABLE
namespace lanewise::N_NEON_WITHOUT_AES {
extern const BlockwiseKernels kBlockwiseKernels;
extern const ScaledKernels kScaledKernels;
}  // namespace lanewise::N_NEON_WITHOUT_AES
#endif

namespace lanewise::HWY_NAMESPACE {

extern const ElementwiseFamily kActivationFamily;
extern const ElementwiseFamily kArithmeticFamily;
extern const ElementwiseFamily kBitwiseFamily;
extern const ElementwiseFamily kComparisonFamily;
extern const ElementwiseFamily kDivisionFamily;
extern const ElementwiseFamily kExponentialFamily;
extern const ElementwiseFamily kPowerFamily;
extern const ElementwiseFamily kTrigonometricFamily;
extern const CastKernels kCastKernels;
extern const MovementKernels kMovementKernels;
extern const ReduceKernels kReduceKernels;
extern const TransposeKernels kTransposeKernels;
extern const NormalizeKernels kNormalizeKernels;
extern const ScanKernels kScanKernels;
extern const ByType<MatMulKernel> kMatMulKernels;
extern const WindowKernels kWindowKernels;
extern const WinogradKernels kWinogradKernels;
extern const IntegerKernels kIntegerKernels;
extern const QuantizeKernels kQuantizeKernels;
extern const NarrowKernels kNarrowKernels;
#if HWY_HAVE_SCALABLE
using N_NEON_WITHOUT_AES::kBlockwiseKernels;
using N_NEON_WITHOUT_AES::kScaledKernels;
#else
extern const BlockwiseKernels kBlockwiseKernels;
extern const ScaledKernels kScaledKernels;
#endif
extern const AttentionKernels kAttentionKernels;
extern const RecurrenceKernels kRecurrenceKernels;
extern const LstmKernels kLstmKernels;
extern const FourierKernels kFourierKernels;
extern const RandomKernels kRandomKernels;
extern const VisionKernels kVisionKernels;
extern const EliminationKernels kEliminationKernels;

extern const KernelTable kTable;

}  // namespace lanewise::HWY_NAMESPACE

#endif  // LANEWISE_KERNELS_TABLE_PARTS_INL_H_
