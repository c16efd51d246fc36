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
HWY_INLINE Vec<D> ExponentShift(D d) {
  return Splat(d, kRoundingShift<D> + kExponentBias<D>);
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

// Splits x into n ln 2 + r with |r| <= ln(2) / 2. Returns r, and gives n + ExponentShift.
template <class D, class V = Vec<D>>
HWY_INLINE V ReduceByLn2(D d, V x, V& shifted) {
  shifted = MulAdd(x, Splat(d, std::numbers::log2e), ExponentShift(d));
  const V n = Sub(shifted, ExponentShift(d));
  return NegMulAdd(n, Ln2Low(d), NegMulAdd(n, Ln2High(d), x));
}

// e^r, for an r from ReduceByLn2.
template <class D, class V = Vec<D>>
HWY_INLINE V ExpReduced(D d, V r) {
  const V one = Splat(d, 1);
  return MulAdd(MulAdd(Polynomial(d, r, kExpm1), r, one), r, one);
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
  const V r = ReduceByLn2(d, x, shifted);
  return TimesPow2(d, ExpReduced(d, r), Sub(shifted, ExponentShift(d)));
}

template <class D, class V = Vec<D>>
HWY_INLINE V ExpOfNonPositive(D d, V x) {
  return ExpBounded(d, AtLeast(x, ExpUnderflow(d)));
}

template <class D, class V = Vec<D>>
HWY_INLINE V Exp(D d, V x) {
  return ExpOfNonPositive(d, AtMost(x, Neg(ExpUnderflow(d))));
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
  return MulAdd(scale, MulAdd(Mul(r, r), Polynomial(d, r, kExpm1), r), Sub(scale, Splat(d, 1)));
}

// factor / (1 + e^-x). Working from e^-|x| keeps the tiny results of the negative tail.
template <class D, class V = Vec<D>>
HWY_INLINE V TimesSigmoid(D d, V factor, V x) {
  const V small = ExpOfNonPositive(d, Or(x, SignBit(d)));
  return Div(IfThenElse(Lt(x, Zero(d)), Mul(factor, small), factor), Add(Splat(d, 1), small));
}

template <class D, class V = Vec<D>>
HWY_INLINE V Sigmoid(D d, V x) {
  const V one = Splat(d, 1);
  const V small = ExpOfNonPositive(d, Or(x, SignBit(d)));
  return Div(IfThenElse(Lt(x, Zero(d)), small, one), Add(one, small));
}

template <class D, class V = Vec<D>>
HWY_INLINE V Tanh(D d, V x) {
  const V one = Splat(d, 1);
  const V two = Splat(d, 2);
  // The result is 1 from well before the limit.
  const V a = AtMost(Abs(x), Splat(d, 20));
  if constexpr (kIsFloat32<D>) {
    // The quotient that float64 uses would exceed 2 ULP.
    V shifted = a;
    const V r = ReduceByLn2(d, Add(a, a), shifted);
    const V far = Sub(one, Div(two, MulAdd(ExpReduced(d, r), Pow2FromShifted(d, shifted), one)));
    const V square = Mul(a, a);
    const V near = MulAdd(Mul(Polynomial(d, square, kTanh), square), a, a);
    return CopySignToAbs(IfThenElse(Lt(a, Splat(d, 0.75)), near, far), x);
  } else {
    const V grown = Expm1Bounded(d, Add(a, a));
    return CopySignToAbs(Div(grown, Add(grown, two)), x);
  }
}

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_MATH_EXP_INL_H_
