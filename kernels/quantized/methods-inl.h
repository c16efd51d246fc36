// The ways to multiply the lanes of an integer product. IntegerKernels says what each needs.
#if defined(LANEWISE_KERNELS_QUANTIZED_METHODS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_QUANTIZED_METHODS_INL_H_
#undef LANEWISE_KERNELS_QUANTIZED_METHODS_INL_H_
#else
#define LANEWISE_KERNELS_QUANTIZED_METHODS_INL_H_
#endif

#include <string_view>

#include "kernels/product/integer_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

// Each method has Accumulate(a, b, sum), which adds the products of one step.
struct MethodDefaults {
  static constexpr size_t kStepDepth = 4;
  static constexpr bool kHasSignedA = false;
  // The steps in each round of a tile's loop.
  static constexpr size_t kSteps = 1;
  // Whether it needs ExtraSteps. With two steps, it then takes both at once in AccumulateTwo.
  static constexpr bool kMaySaturate = false;
  // These leave registers for a row of B, an element of A and a product.
  static constexpr size_t kTileRows = 6;
  static constexpr size_t kTileVectors = kHas32Registers ? 4 : 2;
};

struct WideMethod : MethodDefaults {
  static constexpr std::string_view kName = "int8 as int16";
  static constexpr size_t kStepDepth = 2;
  static constexpr size_t kSteps = 2;

  static HWY_INLINE LaneVec Accumulate(LaneVec a, LaneVec b, LaneVec sum) {
    const Repartition<int16_t, LaneTag> d16;
    return AddInPlace(sum, WidenMulPairwiseAdd(LaneTag(), BitCast(d16, a), BitCast(d16, b)));
  }
};

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4
struct SingleMethod : MethodDefaults {
  static constexpr std::string_view kName = "int8 by 2";
  static constexpr bool kMaySaturate = true;
  static constexpr size_t kTileRows = kHas32Registers ? 6 : 5;

  static HWY_INLINE LaneVec Accumulate(LaneVec a, LaneVec b, LaneVec sum) {
    return Widened(Pairs(a, b), sum);
  }

 protected:
  using D16 = Repartition<int16_t, LaneTag>;

  static HWY_INLINE Vec<D16> Pairs(LaneVec a, LaneVec b) {
    return SatWidenMulPairwiseAdd(D16(), BitCast(Repartition<uint8_t, LaneTag>(), a),
                                  BitCast(Repartition<int8_t, LaneTag>(), b));
  }
  static HWY_INLINE LaneVec Widened(Vec<D16> pairs, LaneVec sum) {
    return AddInPlace(sum, WidenMulPairwiseAdd(LaneTag(), pairs, Set(D16(), 1)));
  }
};

struct PairedMethod : SingleMethod {
  static constexpr std::string_view kName = "int8 by 4";
  static constexpr size_t kSteps = 2;
  static constexpr size_t kTileRows = 5;

  // With 16 registers, only the tile's first vector of B has one. The others are read in place.
  template <size_t kVector>
  static HWY_INLINE LaneVec AccumulateTwo(LaneVec a0, const int32_t* b0, LaneVec a1,
                                          const int32_t* b1, LaneVec sum) {
    return Widened(Add(PairsAt<kVector != 0>(a0, b0), PairsAt<true>(a1, b1)), sum);
  }

 private:
  template <bool kInPlace>
  static HWY_INLINE Vec<D16> PairsAt(LaneVec a, const int32_t* b) {
    if constexpr (kInPlace && HWY_TARGET == HWY_AVX2) {
      Vec<D16> pairs;
      asm("vpmaddubsw %2, %1, %0"
          : "=x"(pairs.raw)
          : "x"(a.raw), "m"(*reinterpret_cast<const decltype(a.raw)*>(b)));
      return pairs;
    } else {
      return Pairs(a, Load(LaneTag(), b));
    }
  }
};
#else
using SingleMethod = void;
using PairedMethod = void;
#endif

// The dot product is one instruction that the target does not promise. Writing it in assembly
// spares compiling everything around it for a further target.
#if !HWY_ARCH_X86 || HWY_TARGET <= HWY_AVX2
struct DotMethod : MethodDefaults {
  static constexpr std::string_view kName = "int8 dot products";
  static constexpr bool kHasSignedA = !HWY_ARCH_X86;

  static HWY_INLINE LaneVec Accumulate(LaneVec a, LaneVec b, LaneVec sum) {
#if HWY_TARGET == HWY_AVX2
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
#elif HWY_ARCH_X86
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#elif HWY_TARGET_IS_NEON
    // This is sdot. Assemblers know it only once the rest of the file is declared to be for
    // Armv8.2, so it is encoded here, from a symbol for the number of each register.
    asm(".irp "
        "n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
        ".set .Lnumber_of_v\\n, \\n\n"
        ".endr\n"
        ".inst 0x4e809400 | .Lnumber_of_%0 | (.Lnumber_of_%1 << 5) | (.Lnumber_of_%2 << 16)"
        : "+w"(sum.raw)
        : "w"(a.raw), "w"(b.raw));
#else
    const Repartition<int8_t, LaneTag> d8;
    sum = SumOfMulQuadAccumulate(LaneTag(), BitCast(d8, a), BitCast(d8, b), sum);
#endif
    return sum;
  }
};
#else
using DotMethod = void;
#endif

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_QUANTIZED_METHODS_INL_H_
