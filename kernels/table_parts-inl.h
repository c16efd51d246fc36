// The parts of one target's table. Each is defined in the source file that it is named after.
#if defined(LANEWISE_KERNELS_TABLE_PARTS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_TABLE_PARTS_INL_H_
#undef LANEWISE_KERNELS_TABLE_PARTS_INL_H_
#else
#define LANEWISE_KERNELS_TABLE_PARTS_INL_H_
#endif

#include <hwy/highway.h>

#include "kernels/kernel_table.h"

namespace lanewise::HWY_NAMESPACE {

extern const ElementwiseFamily kArithmeticFamily;
extern const ElementwiseFamily kBitwiseFamily;
extern const ElementwiseFamily kComparisonFamily;
extern const ElementwiseFamily kDivisionFamily;
extern const CastKernels kCastKernels;
extern const MovementKernels kMovementKernels;
extern const TransposeKernels kTransposeKernels;
extern const IntegerKernels kIntegerKernels;
extern const QuantizeKernels kQuantizeKernels;
extern const NarrowKernels kNarrowKernels;
extern const RandomKernels kRandomKernels;
extern const EliminationKernels kEliminationKernels;

extern const KernelTable kTable;

}  // namespace lanewise::HWY_NAMESPACE

// Declares a part that the target with the namespace `owner` defines, and this one uses.
#define LANEWISE_PART(owner, Type, name) \
  namespace lanewise::owner {            \
  extern const Type name;                \
  }                                      \
  namespace lanewise::HWY_NAMESPACE {    \
  using owner::name;                     \
  }

// SSE4 borrows the kernels that mostly multiply and add.
#if HWY_TARGET == HWY_SSE4
#define LANEWISE_ARITHMETIC N_SSE2
#else
#define LANEWISE_ARITHMETIC HWY_NAMESPACE
#endif
LANEWISE_PART(LANEWISE_ARITHMETIC, ElementwiseFamily, kActivationFamily)
LANEWISE_PART(LANEWISE_ARITHMETIC, ElementwiseFamily, kExponentialFamily)
LANEWISE_PART(LANEWISE_ARITHMETIC, ElementwiseFamily, kPowerFamily)
LANEWISE_PART(LANEWISE_ARITHMETIC, ElementwiseFamily, kTrigonometricFamily)
LANEWISE_PART(LANEWISE_ARITHMETIC, ChainKernel, kChainKernel)
LANEWISE_PART(LANEWISE_ARITHMETIC, ByType<MatMulKernel>, kMatMulKernels)
LANEWISE_PART(LANEWISE_ARITHMETIC, ReduceKernels, kReduceKernels)
LANEWISE_PART(LANEWISE_ARITHMETIC, NormalizeKernels, kNormalizeKernels)
LANEWISE_PART(LANEWISE_ARITHMETIC, ScanKernels, kScanKernels)
LANEWISE_PART(LANEWISE_ARITHMETIC, WindowKernels, kWindowKernels)
LANEWISE_PART(LANEWISE_ARITHMETIC, PlaneKernels, kPlaneKernels)
LANEWISE_PART(LANEWISE_ARITHMETIC, WinogradKernels, kWinogradKernels)
LANEWISE_PART(LANEWISE_ARITHMETIC, AttentionKernels, kAttentionKernels)
LANEWISE_PART(LANEWISE_ARITHMETIC, RecurrenceKernels, kRecurrenceKernels)
LANEWISE_PART(LANEWISE_ARITHMETIC, LstmKernels, kLstmKernels)
LANEWISE_PART(LANEWISE_ARITHMETIC, FourierKernels, kFourierKernels)
LANEWISE_PART(LANEWISE_ARITHMETIC, VisionKernels, kVisionKernels)

// SVE borrows those that need to know the length of a vector when they are compiled.
#if HWY_HAVE_SCALABLE
LANEWISE_PART(N_NEON_WITHOUT_AES, BlockwiseKernels, kBlockwiseKernels)
LANEWISE_PART(N_NEON_WITHOUT_AES, ScaledKernels, kScaledKernels)
#else
LANEWISE_PART(HWY_NAMESPACE, BlockwiseKernels, kBlockwiseKernels)
LANEWISE_PART(LANEWISE_ARITHMETIC, ScaledKernels, kScaledKernels)
#endif

#undef LANEWISE_ARITHMETIC
#undef LANEWISE_PART

#endif  // LANEWISE_KERNELS_TABLE_PARTS_INL_H_
