// The exponential, and the functions that are one step from it.
#if defined(LANEWISE_KERNELS_MATH_EXP_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_MATH_EXP_INL_H_
#undef LANEWISE_KERNELS_MATH_EXP_INL_H_
#else
#define LANEWISE_KERNELS_MATH_EXP_INL_H_
#endif

#include <numbers>

#include "kernels/math/basics-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

// ln 2 in two parts. The first is short enough that its product with any exponent is exact.
template <class D>
HWY_INLINE Vec<D> Ln2High(D d) {
  return Splat(d, 0x1.62e4p-1f, 0x1.62e42fefa38p-1);
}

template <class D>
HWY_INLINE Vec<D> Ln2Low(D d) {
  return Splat(d, 0x1.7f7d1cp-20f, 0x1.ef35793c7673p-45);
}

// Rounds like kRoundingShift, and leaves a biased exponent in the low bits.
template <class D>
HWY_INLINE Vec<D> ExponentShift(D d, int lift = 0) {
  return Splat(d, kRoundingShift<D> + kExponentBias<D> + lift);
}

// 2^n, for a whole n in the range of normal exponents, given n + ExponentShift.
template <class D>
HWY_INLINE Vec<D> Pow2FromShifted(D d, Vec<D> shifted) {
  return BitCast(d, ShiftLeft<kMantissaBits<D>>(BitCast(RebindToUnsigned<D>(), shifted)));
}

// v 2^n, rounded once, for v near 1 and a whole n within twice the range of normal exponents.
template <class D, class V = Vec<D>>
HWY_INLINE V TimesPow2([[maybe_unused]] D d, V v, V n) {
  if constexpr (kHasAvx512) {
    return MulByFloorPow2(v, n);
  } else {
    const RebindToUnsigned<D> du;
    const auto both = BitCast(du, Add(n, Splat(d, kRoundingShift<D> + 2 * kExponentBias<D>)));
    const auto half = ShiftRight<1>(both);
    return Mul(Mul(v, Pow2FromShifted(d, BitCast(d, half))),
               Pow2FromShifted(d, BitCast(d, Sub(both, half))));
  }
}

// Splits x into n ln 2 + r with |r| <= ln(2) / 2. Returns r, and sets `shifted` to
// n + ExponentShift(lift).
template <class D, class V = Vec<D>>
HWY_INLINE V ReduceByLn2(D d, V x, V& shifted, int lift = 0) {
  shifted = MulAdd(x, Splat(d, std::numbers::log2e), ExponentShift(d, lift));
  const V n = Sub(shifted, ExponentShift(d, lift));
  return NegMulAdd(n, Ln2Low(d), NegMulAdd(n, Ln2High(d), x));
}

// e^r - 1, for an r from ReduceByLn2.
template <class D, class V = Vec<D>>
HWY_INLINE V Expm1Reduced(D d, V r) {
  return MulAdd(Mul(r, r), Polynomial(d, r, kExpm1), r);
}

// e^r, for an r from ReduceByLn2.
template <class D, class V = Vec<D>>
HWY_INLINE V ExpReduced(D d, V r) {
  const V one = Splat(d, 1);
  return MulAdd(MulAdd(Polynomial(d, r, kExpm1), r, one), r, one);
}

// Splits x into k ln 2 + r, with k a multiple of 1/8 and |r| <= ln(2) / 16. Returns r, and leaves
// 8 (k + lift) in the low bits of `shifted`. A lookup of 2^k then replaces half of the polynomial.
template <class D, class V = Vec<D>>
HWY_INLINE V ReduceByEighths(D d, V x, V& shifted, int lift = 0) {
  const V shift = Splat(d, kRoundingShift<D> / 8 + lift);
  shifted = MulAdd(x, Splat(d, std::numbers::log2e), shift);
  const V k = Sub(shifted, shift);
  return NegMulAdd(k, Ln2Low(d), NegMulAdd(k, Ln2High(d), x));
}

// 2^(k + lift), which must be normal, for a `shifted` from ReduceByEighths.
template <class D, class V = Vec<D>>
HWY_INLINE V Pow2FromEighths(D d, V shifted) {
  const RebindToUnsigned<D> du;
  const V whole = Pow2FromShifted(d, BitCast(d, ShiftRight<3>(BitCast(du, shifted))));
  return BitCast(
      d, Add(BitCast(du, LookUpEach(TermsFor<D>(kEighthPowers), shifted)), BitCast(du, whole)));
}

// `scale` times e^r, for an r from ReduceByEighths.
template <class D, class V = Vec<D>>
HWY_INLINE V TimesExpOfEighth(D d, V scale, V r) {
  return MulAdd(scale, MulAdd(Mul(r, r), Polynomial(d, r, kExpm1OfEighth), r), scale);
}

// 2^lift e^x, which must be normal. Without a lift, the bits are those of Exp.
template <class D, class V = Vec<D>>
HWY_INLINE V ExpTimesPow2(D d, V x, int lift) {
  V shifted = x;
  if constexpr (kHasQuickLookup) {
    const V r = ReduceByEighths(d, x, shifted, lift);
    return TimesExpOfEighth(d, Pow2FromEighths(d, shifted), r);
  } else {
    const V r = ReduceByLn2(d, x, shifted, lift);
    return Mul(ExpReduced(d, r), Pow2FromShifted(d, shifted));
  }
}

// Below this e^x rounds to 0, and above its negative it overflows.
template <class D>
HWY_INLINE Vec<D> ExpUnderflow(D d) {
  return Splat(d, -104.0f, -746.0);
}

// e^x, for |x| up to 1.5 |ExpUnderflow| or NaN.
template <class D, class V = Vec<D>>
HWY_INLINE V ExpBounded(D d, V x) {
  V shifted = x;
  if constexpr (kHasQuickLookup) {
    const V r = ReduceByEighths(d, x, shifted);
    // Rounding k - 7/16 gives the floor of k.
    const V lowered = Sub(Sub(shifted, Splat(d, kRoundingShift<D> / 8)), Splat(d, 7.0 / 16));
    const V n = Sub(Add(lowered, ExponentShift(d)), ExponentShift(d));
    return TimesPow2(d, TimesExpOfEighth(d, LookUpEach(TermsFor<D>(kEighthPowers), shifted), r), n);
  } else {
    const V r = ReduceByLn2(d, x, shifted);
    return TimesPow2(d, ExpReduced(d, r), Sub(shifted, ExponentShift(d)));
  }
}

template <class D, class V = Vec<D>>
HWY_INLINE V ExpOfNonPositive(D d, V x) {
  return ExpBounded(d, AtLeast(x, ExpUnderflow(d)));
}

template <class D, class V = Vec<D>>
HWY_INLINE V Exp(D d, V x) {
  return ExpOfNonPositive(d, AtMost(x, Neg(ExpUnderflow(d))));
}

// Whether e^x and e^-x are both normal numbers, with room to spare.
template <class D>
HWY_INLINE Mask<D> HasNormalExp(D d, Vec<D> x) {
  return Lt(Abs(x), Splat(d, 86.0f, 706.0));
}

// 2^x to about 2^-23 in float32 and 2^-28 in float64, where x is within TimesPow2's range.
template <class D, class V = Vec<D>>
HWY_INLINE V Exp2Coarse(D d, V x) {
  const V shift = Splat(d, kRoundingShift<D>);
  const V n = Sub(Add(x, shift), shift);
  const V r = Sub(x, n);
  return TimesPow2(d, MulAdd(Polynomial(d, r, kExp2), r, Splat(d, 1)), n);
}

// e^x - 1, where e^x is a normal number. -0 gives +0.
template <class D, class V = Vec<D>>
HWY_INLINE V Expm1Bounded(D d, V x) {
  V shifted = x;
  const V r = ReduceByLn2(d, x, shifted);
  const V scale = Pow2FromShifted(d, shifted);
  return MulAdd(scale, Expm1Reduced(d, r), Sub(scale, Splat(d, 1)));
}

// Above this, e^x + 1 rounds to e^x, and 1 + e^-x to 1.
template <class D>
HWY_INLINE Vec<D> ExpSaturation(D d) {
  return Splat(d, 20.0f, 40.0);
}

// Below this, the product of x and e^x rounds to 0.
template <class D>
HWY_INLINE Vec<D> TailUnderflow(D d) {
  return Splat(d, -120.0f, -760.0);
}

// factor / (1 + e^-x), where HasNormalExp(x).
template <class D, class V = Vec<D>>
HWY_INLINE V TimesSigmoidOfModerate(D d, V factor, V x) {
  return Div(factor, Add(ExpTimesPow2(d, Neg(x), 0), Splat(d, 1)));
}

// factor / (1 + e^-x) for any x, as 2^n factor / (2^n + e^-r). Scaling last keeps the bits of a
// result that is normal though the sigmoid is not.
template <class D, class V = Vec<D>>
HWY_INLINE V TimesSigmoid(D d, V factor, V x) {
  V shifted = x;
  const V r = ReduceByLn2(d, AtMost(AtLeast(x, TailUnderflow(d)), ExpSaturation(d)), shifted);
  const V scale = Pow2FromShifted(d, AtLeast(shifted, ExponentShift(d, -64)));
  const V quotient = Div(factor, Add(Add(scale, Splat(d, 1)), Expm1Reduced(d, Neg(r))));
  const V result = TimesPow2(d, quotient, Sub(shifted, ExponentShift(d)));
  return IfThenElse(Lt(x, TailUnderflow(d)), And(factor, SignBit(d)), result);
}

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_MATH_EXP_INL_H_
