// Functions of the normal distribution. Each computes its tail as a small quantity of its own, so
// that nothing cancels.
#if defined(LANEWISE_KERNELS_MATH_GAUSSIAN_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_MATH_GAUSSIAN_INL_H_
#undef LANEWISE_KERNELS_MATH_GAUSSIAN_INL_H_
#else
#define LANEWISE_KERNELS_MATH_GAUSSIAN_INL_H_
#endif

#include "kernels/math/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

// erf(a) for `a` from 0 to 4, as a polynomial about the nearest half.
template <class D, class V = Vec<D>>
HWY_INLINE V ErfByPieces(D d, V a) {
  const V shift = Splat(d, kRoundingShift<D> / 2);
  const V piece = Add(AtMost(a, Splat(d, 3.5)), shift);
  const V offset = Sub(a, Sub(piece, shift));
  const V slope = PiecewisePolynomial<1>(offset, piece, kErfPieces);
  // Piece 0 has no constant term, and adds the exact `a` instead. In the other pieces the constant
  // term exceeds any offset, so the maximum picks it.
  return MulAdd(slope, offset, AtLeast(offset, LookUpEach(kErfPieces[0], piece)));
}

// erf(a) as 1 - e^-z for z = -log(erfc(a)), which is computed as Expm1 does, so one polynomial
// serves all inputs. Where the error in ln 2 has grown, the term that it affects is small.
template <class D, class V = Vec<D>>
HWY_INLINE V ErfByExponential(D d, V a) {
  const V z = MulAdd(a, Polynomial(d, a, kErfExponent), a);
  const V shifted = NegMulAdd(z, Splat(d, std::numbers::log2e), ExponentShift(d));
  const V r = MulSub(Sub(ExponentShift(d), shifted), Splat(d, std::numbers::ln2), z);
  const V scale = Pow2FromShifted(d, shifted);
  return NegMulAdd(scale, Expm1Reduced(d, r), Sub(Splat(d, 1), scale));
}

template <class D, class V = Vec<D>>
HWY_INLINE V Erf(D d, V x) {
  // Beyond this limit the result rounds to 1.
  const V a = AtMost(Abs(x), Splat(d, 4.0f, 6.0));
  if constexpr (kIsFloat32<D> && kHasQuickLookup) {
    return CopySignToAbs(ErfByPieces(d, a), x);
  } else {
    return CopySignToAbs(ErfByExponential(d, a), x);
  }
}

// The float32 slope for which Phi(-a) = 2^(a slope - 1), with `a` from 0 to 14.5.
template <class D, class V = Vec<D>>
HWY_INLINE V GeluTailSlope(D d, V a) {
  if constexpr (kHasQuickLookup) {
    // The pieces are half octaves of a + 1, so the exponent and one more bit number them.
    const V two = Splat(d, 2);
    const auto bits = BitCast(RebindToUnsigned<D>(), MulAdd(a, two, two));
    return PiecewisePolynomial(a, BitCast(d, ShiftRight<22>(bits)), kGeluExponentPieces);
  } else {
    // One polynomial in `a` itself would cancel too much for the far tail.
    const V ratio = Div(a, Add(a, Splat(d, 4)));
    return MulSub(a, Polynomial(d, ratio, kGeluExponent), Splat(d, 0x1.26aec2p+0));
  }
}

// x Phi(x), which is max(x, 0) - |x| Phi(-|x|).
template <class D, class V = Vec<D>>
HWY_INLINE V Gelu(D d, V x) {
  // Beyond this limit the tail rounds to 0.
  const V a = AtMost(Abs(x), Splat(d, 14.5f, 39.0));
  const V positive_part = AtLeast(x, SignBit(d));
  if constexpr (kIsFloat32<D>) {
    const V slope = GeluTailSlope(d, a);
    // The power of two is lifted and the polynomial lowered, so that the power stays normal up to
    // the limit of `a`. There it is exactly 0, which is quicker than a product that underflows.
    constexpr auto kLowered = Scaled(kExp2, 0x1p-30);
    const V shifted = MulAdd(a, slope, ExponentShift(d, 29));
    const V r = MulSub(a, slope, Sub(shifted, ExponentShift(d, 29)));
    const V power = MulAdd(r, Polynomial(d, r, kLowered), Splat(d, 0x1p-30));
    // The power of two scales `a`, since the scaled polynomial could be subnormal. Intel's CPUs
    // multiply subnormals slowly.
    return NegMulAdd(Mul(a, Pow2FromShifted(d, shifted)), power, positive_part);
  } else {
    const V square = Mul(a, a);
    const V centre = Mul(x, MulAdd(x, Polynomial(d, square, kGeluCentre), Splat(d, 0.5)));
    const V five = Splat(d, 5);
    const V factor = Mul(a, Polynomial(d, Div(Sub(a, five), Add(a, five)), kGeluTailRatio));
    const V tail = NegMulAdd(factor, ExpBounded(d, Mul(square, Splat(d, -0.5))), positive_part);
    return IfThenElse(Le(a, Splat(d, 1)), centre, tail);
  }
}

// x (1 + tanh(u)) / 2 with u = sqrt(2 / pi) (x + 0.044715 x^3) is x sigmoid(2u). This gives 2u.
template <class D, class V = Vec<D>>
HWY_INLINE V GeluTanhArgument(D d, V x) {
  constexpr double kLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return Mul(x, MulAdd(Mul(x, x), Splat(d, kLinear * 0.044715), Splat(d, kLinear)));
}

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_MATH_GAUSSIAN_INL_H_
