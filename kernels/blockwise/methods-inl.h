// The ways to multiply unsigned codes of B by signed codes of A, four depths to a lane. Each has:
//
//   Start(zero_points, start)     a group's first sum, where the columns' zero points differ
//   Accumulate(b, a, sum)         adds the products of four depths
//   Multiplied(sum, group)        the sum times the group's multiplier, rounded once to float32
#if defined(LANEWISE_KERNELS_BLOCKWISE_METHODS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_BLOCKWISE_METHODS_INL_H_
#undef LANEWISE_KERNELS_BLOCKWISE_METHODS_INL_H_
#else
#define LANEWISE_KERNELS_BLOCKWISE_METHODS_INL_H_
#endif

#include "kernels/blockwise/panel-inl.h"
#include "kernels/quantized/methods-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

#if !HWY_HAVE_SCALABLE

using HalfTag = Repartition<int16_t, LaneTag>;

// For the methods whose sums are int32.
struct SumsInLanes {
  static constexpr bool kSumsInHalves = false;
  // What the method subtracts from each code of B, and so must from each zero point.
  static constexpr int32_t kCodeOffset = 0;
  // The float whose bits each sum starts from.
  static constexpr float kLift = 0;

  static HWY_INLINE LaneVec Start(Vec<HalfTag> zero_points, LaneVec start) {
    return WidenMulPairwiseAdd(LaneTag(), zero_points, BitCast(HalfTag(), start));
  }
  static HWY_INLINE FloatVec Multiplied(LaneVec sum, const QuantizedGroup& group) {
    return Mul(ConvertTo(FloatTag(), sum), BitCast(FloatTag(), BroadcastLane(group.multiplier)));
  }
};

// Widens the even bytes and the odd ones to int16. This works on any target.
struct WideningCodes : SumsInLanes {
  static HWY_INLINE LaneVec Accumulate(LaneVec b, LaneVec a, LaneVec sum) {
    const HalfTag d;
    const auto b_even = And(BitCast(d, b), Set(d, 255));
    const auto b_odd = BitCast(d, ShiftRight<8>(BitCast(RebindToUnsigned<HalfTag>(), b)));
    const auto a_even = ShiftRight<8>(ShiftLeft<8>(BitCast(d, a)));
    const auto a_odd = ShiftRight<8>(BitCast(d, a));
    sum = AddInPlace(sum, WidenMulPairwiseAdd(LaneTag(), b_even, a_even));
    return AddInPlace(sum, WidenMulPairwiseAdd(LaneTag(), b_odd, a_odd));
  }
};

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4
// For codes of up to 4 bits. Each half of a lane sums 16 products in int16, which reach at most
// 16 * 15 * 127 = 30,480.
struct NarrowCodes {
  static constexpr bool kSumsInHalves = true;
  static constexpr int32_t kCodeOffset = 0;
  static constexpr float kLift = 0;

  static HWY_INLINE LaneVec Start(Vec<HalfTag> zero_points, LaneVec start) {
    return BitCast(LaneTag(), Mul(zero_points, BitCast(HalfTag(), start)));
  }
  static HWY_INLINE LaneVec Accumulate(LaneVec b, LaneVec a, LaneVec sum) {
    const auto pairs =
        SatWidenMulPairwiseAdd(HalfTag(), BitCast(Repartition<uint8_t, LaneTag>(), b),
                               BitCast(Repartition<int8_t, LaneTag>(), a));
    // In assembly for the same reason as AddInPlace.
#if HWY_TARGET <= HWY_AVX2
    asm("vpaddw %1, %0, %0" : "+v"(sum.raw) : "v"(pairs.raw));
#else
    asm("paddw %1, %0" : "+x"(sum.raw) : "x"(pairs.raw));
#endif
    return sum;
  }
  static HWY_INLINE FloatVec Multiplied(LaneVec sum, const QuantizedGroup& group) {
    const LaneVec multiplier = BroadcastLane(group.multiplier);
    return ConvertTo(FloatTag(), WidenMulPairwiseAdd(LaneTag(), BitCast(HalfTag(), sum),
                                                     BitCast(HalfTag(), multiplier)));
  }
};
#else
using NarrowCodes = WideningCodes;
#endif

#if !HWY_ARCH_X86 || HWY_TARGET <= HWY_AVX2
struct DottedCodes : SumsInLanes {
  static HWY_INLINE LaneVec Accumulate(LaneVec b, LaneVec a, LaneVec sum) {
    return DotMethod::Accumulate(b, a, sum);
  }

#if HWY_ARCH_X86
  // Adding an integer of under 2^22 to these bits adds it to this float, which saves a conversion.
  // The lift times a multiplier is exact, so a fused multiply-add takes it away without an error.
  static constexpr float kLift = 0x1.8p23f;

  static HWY_INLINE LaneVec Start(Vec<HalfTag> zero_points, LaneVec start) {
    return Add(SumsInLanes::Start(zero_points, start), BitCast(LaneTag(), Set(FloatTag(), kLift)));
  }
  static HWY_INLINE FloatVec Multiplied(LaneVec sum, const QuantizedGroup& group) {
    const FloatTag d;
    return MulAdd(BitCast(d, sum), BitCast(d, BroadcastLane(group.multiplier)),
                  BitCast(d, BroadcastLane(group.drop)));
  }
#endif
};

// Arm's dot product takes both operands as signed, so codes of 8 bits move down by 128.
struct DottedSignedCodes : SumsInLanes {
  static constexpr int32_t kCodeOffset = 128;

  static HWY_INLINE LaneVec Accumulate(LaneVec b, LaneVec a, LaneVec sum) {
    const LaneVec signs = BitCast(LaneTag(), Set(Repartition<uint8_t, LaneTag>(), 128));
    return DotMethod::Accumulate(Xor(b, signs), a, sum);
  }
};

using DottedBytes = std::conditional_t<DotMethod::kHasSignedA, DottedSignedCodes, DottedCodes>;
#else
using DottedCodes = NarrowCodes;
using DottedBytes = WideningCodes;
#endif

#endif  // !HWY_HAVE_SCALABLE

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_BLOCKWISE_METHODS_INL_H_
