// Rounding floats to codes, and storing them as bytes.
#if defined(LANEWISE_KERNELS_QUANTIZED_BYTES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_QUANTIZED_BYTES_INL_H_
#undef LANEWISE_KERNELS_QUANTIZED_BYTES_INL_H_
#else
#define LANEWISE_KERNELS_QUANTIZED_BYTES_INL_H_
#endif

#include <bit>
#include "kernels/quantized/integer_kernels.h"
#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

// Further from 0 than any code of 16 bits is from a zero point.
inline constexpr float kBeyondCodes = 65536;

// Rounds to even. `x` must be below 2^31, or NaN. NaN, and a value below -kBeyondCodes, give some
// integer that is no higher than that.
template <class V, class DI = RebindToSigned<DFromV<V>>>
HWY_INLINE Vec<DI> RoundToCode(V x) {
#if HWY_ARCH_X86
  // What x86 cannot convert becomes the lowest int32.
  return NearestIntInRange(DI(), x);
#else
  const V least = Set(DFromV<V>(), -kBeyondCodes);
  return NearestInt(IfThenElse(Gt(x, least), x, least));
#endif
}

// Makes any value fit for RoundToCode.
template <class V>
HWY_INLINE V Limited(V x) {
  return AtMost(x, Set(DFromV<V>(), kBeyondCodes));
}

// Adds the zero point to four vectors from RoundToCode, and saturates them to one of bytes. On x86,
// each block of 16 bytes holds the same block of each vector in turn. Elsewhere the vectors follow
// one another whole.
template <class V, class D8 = Repartition<uint8_t, DFromV<V>>>
HWY_INLINE Vec<D8> NarrowToCodes(ByteCoding coding, V v0, V v1, V v2, V v3) {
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
  const Vec<D8> bytes = narrow(d8, SaturatedAdd(narrow(d16, v0, v1), zero_point),
                               SaturatedAdd(narrow(d16, v2, v3), zero_point));

  return Xor(Clamp(bytes, Set(d8, coding.low), Set(d8, coding.high)), Set(d8, coding.flip));
}

// Sees the 32-bit lanes as a matrix of kRows rows, and transposes that.
template <int kRows, class V>
HWY_INLINE V TransposeLanes(V v) {
  const Repartition<int32_t, DFromV<V>> d;
  constexpr int kColumns = HWY_MAX_BYTES / 4 / kRows;
  if constexpr (kRows == 1 || kColumns == 1) return v;
  const auto lane = Iota(d, 0);
  const auto source = Add(Mul(And(lane, Set(d, kRows - 1)), Set(d, kColumns)),
                          ShiftRight<std::countr_zero(unsigned{kRows})>(lane));
  return BitCast(DFromV<V>(), TableLookupLanes(BitCast(d, v), IndicesFromVec(d, source)));
}

// Codes four vectors from RoundToCode as one of bytes, in order.
template <class V>
HWY_INLINE auto CodeBytes(ByteCoding coding, V v0, V v1, V v2, V v3) {
  return TransposeLanes<HWY_ARCH_X86 ? HWY_MAX_BYTES / 16 : 1>(
      NarrowToCodes(coding, v0, v1, v2, v3));
}

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_QUANTIZED_BYTES_INL_H_
