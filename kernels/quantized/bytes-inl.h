// Rounding floats to codes, and storing them as bytes.
#if defined(LANEWISE_KERNELS_QUANTIZED_BYTES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_QUANTIZED_BYTES_INL_H_
#undef LANEWISE_KERNELS_QUANTIZED_BYTES_INL_H_
#else
#define LANEWISE_KERNELS_QUANTIZED_BYTES_INL_H_
#endif

#include "kernels/quantized/integer_kernels.h"
#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

// Rounds to even. A value above `most` gives that. NaN, and a value below -65536, give some integer
// that is no higher than -65536.
template <class V, class DI = RebindToSigned<DFromV<V>>>
HWY_INLINE Vec<DI> RoundAtMost(V x, V most) {
#if HWY_ARCH_X86
  // What x86 cannot convert becomes the lowest int32.
  return NearestIntInRange(DI(), AtMost(x, most));
#else
  const V least = Set(DFromV<V>(), -65536.0f);
  return NearestInt(Min(IfThenElse(Gt(x, least), x, least), most));
#endif
}

// The highest rounded value that a coding keeps.
template <class DF>
HWY_INLINE Vec<DF> MostOf(DF df, ByteCoding coding) {
  return Set(df, static_cast<float>(coding.high - coding.zero_point));
}

// Codes four vectors from RoundAtMost as one of bytes, in order.
template <class V, class D8 = Repartition<uint8_t, DFromV<V>>>
HWY_INLINE Vec<D8> CodeBytes(ByteCoding coding, V v0, V v1, V v2, V v3) {
  const D8 d8;
  const Repartition<int16_t, D8> d16;
  const auto narrow = [](auto d, auto a, auto b) LANEWISE_INLINE_LAMBDA {
    if constexpr (HWY_ARCH_X86) {
      return ReorderDemote2To(d, a, b);
    } else {
      return OrderedDemote2To(d, a, b);
    }
  };
  const auto zero_point = Set(d16, coding.zero_point);
  Vec<D8> bytes = narrow(d8, SaturatedAdd(narrow(d16, v0, v1), zero_point),
                         SaturatedAdd(narrow(d16, v2, v3), zero_point));
  if constexpr (HWY_ARCH_X86 && HWY_MAX_BYTES > 16) {
    // x86 narrows within blocks of 16 bytes. One permutation mends both stages.
    const DFromV<V> d;
    constexpr int kBlocks = HWY_MAX_BYTES / 16;
    const V lane = Iota(d, 0);
    const V source =
        Or(ShiftLeft<2>(And(lane, Set(d, kBlocks - 1))), ShiftRight<kBlocks / 2>(lane));
    bytes = BitCast(d8, TableLookupLanes(BitCast(d, bytes), IndicesFromVec(d, source)));
  }
  return Xor(Max(bytes, Set(d8, coding.low)), Set(d8, coding.flip));
}

// Codes and stores the first `count` lanes of 1, 2 or 4 vectors from RoundAtMost.
template <class... V>
HWY_INLINE void StoreCodes(ByteCoding coding, size_t count, uint8_t* out, V... rounded) {
  constexpr size_t kVectors = sizeof...(V);
  const auto bytes = CodeBytes(coding, Nth<0>(rounded...), Nth<1 % kVectors>(rounded...),
                               Nth<2 % kVectors>(rounded...), Nth<3 % kVectors>(rounded...));
  const ScalableTag<uint8_t, static_cast<int>(kVectors / 2) - 2> d;
  StorePartial(ResizeBitCast(d, bytes), d, out, count);
}

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_QUANTIZED_BYTES_INL_H_
