// The logarithm.
#if defined(LANEWISE_KERNELS_MATH_LOG_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_MATH_LOG_INL_H_
#undef LANEWISE_KERNELS_MATH_LOG_INL_H_
#else
#define LANEWISE_KERNELS_MATH_LOG_INL_H_
#endif

#include <numbers>

#include "kernels/math/basics-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

// For a positive normal x = m 2^n with m within a factor of sqrt(2) of 1: returns n in the place of
// a float's exponent field, without the bias, and sets `exponent` to n.
template <class D, class V = Vec<D>>
HWY_INLINE Vec<RebindToSigned<D>> ExponentField(D d, V x, V& exponent) {
  const RebindToSigned<D> di;
  const auto bits = Sub(BitCast(di, x), BitCast(di, Splat(d, 1 / std::numbers::sqrt2)));
  if constexpr (kIsFloat32<D> || kHasAvx512) {
    exponent = ConvertTo(d, ShiftRight<kMantissaBits<D>>(bits));
  } else {
    // The reverse of rounding by a shift, as few targets convert 64-bit integers in one step.
    const RebindToUnsigned<D> du;
    const auto biased = ShiftRight<52>(Add(BitCast(du, bits), BitCast(du, Splat(d, 1))));
    exponent = Sub(Or(BitCast(d, biased), Splat(d, kRoundingShift<D>)),
                   Splat(d, kRoundingShift<D> + kExponentBias<D>));
  }
  return AndNot(Set(di, hwy::MantissaMask<TFromD<D>>()), bits);
}

// Splits a positive normal x into m 2^exponent with m within a factor of sqrt(2) of 1. Returns m.
template <class D, class V = Vec<D>>
HWY_INLINE V SplitExponent(D d, V x, V& exponent) {
  return BitCast(d, Sub(BitCast(RebindToSigned<D>(), x), ExponentField(d, x, exponent)));
}

// The same for subnormal numbers too.
template <class D, class V = Vec<D>>
HWY_INLINE V SplitAnyExponent(D d, V x, V& exponent) {
  const auto subnormal = Lt(x, Set(d, std::numeric_limits<TFromD<D>>::min()));
  const V m = SplitExponent(d, IfThenElse(subnormal, Mul(x, Splat(d, 0x1p64)), x), exponent);
  exponent = Sub(exponent, IfThenElseZero(subnormal, Splat(d, 64)));
  return m;
}

// log((1 + f) 2^exponent), where 1 + f is an m from SplitExponent.
template <class D, class V = Vec<D>>
HWY_INLINE V LogFromParts(D d, V f, V exponent) {
  const V ln2 = Splat(d, std::numbers::ln2);
  if constexpr (kIsFloat32<D>) {
    return MulAdd(exponent, ln2, MulAdd(Mul(f, f), Polynomial(d, f, kLog1p), f));
  } else {
    // Since 2s = f - s f, the exact f can lead, and the rounding of s only touches a correction.
    const V s = Div(f, Add(f, Splat(d, 2)));
    const V square = Mul(s, s);
    return MulAdd(exponent, ln2, MulAdd(s, MulSub(square, Polynomial(d, square, kLogRatio), f), f));
  }
}

template <class D, class V = Vec<D>>
HWY_NOINLINE V LogOfAnything(D d, V x) {
  V exponent = x;
  const V m = SplitAnyExponent(d, x, exponent);
  V result = LogFromParts(d, Sub(m, Splat(d, 1)), exponent);
  result = IfThenElse(Eq(x, Inf(d)), x, result);
  result = IfThenElse(Eq(x, Zero(d)), Neg(Inf(d)), result);
  return IfThenElse(Ge(x, Zero(d)), result, NaN(d));
}

// log(1 + u) + doublings ln 2, for u above -1 and up to an eighth of the largest number.
template <class D, class V = Vec<D>>
HWY_INLINE V Log1p(D d, V u, V doublings) {
  const V one = Splat(d, 1);
  V exponent = u;
  const auto field = ExponentField(d, Add(u, one), exponent);
  // f is computed from u, since 1 + u has been rounded.
  const V scale = BitCast(d, Sub(BitCast(RebindToSigned<D>(), one), field));
  return LogFromParts(d, MulAdd(u, scale, Sub(scale, one)), Add(exponent, doublings));
}

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_MATH_LOG_INL_H_
