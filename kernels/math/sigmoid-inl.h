// The logistic function and the hyperbolic tangent.
#if defined(LANEWISE_KERNELS_MATH_SIGMOID_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_MATH_SIGMOID_INL_H_
#undef LANEWISE_KERNELS_MATH_SIGMOID_INL_H_
#else
#define LANEWISE_KERNELS_MATH_SIGMOID_INL_H_
#endif

#include "kernels/math/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

// The sigmoid as 2^n / (2^n + e^-r), for an x that is not below ExpUnderflow. Numerator and
// denominator are multiplied by 2^64, which keeps 2^n normal. `lift` is added to the numerator's
// exponent field.
template <class D, class V = Vec<D>>
HWY_INLINE V LiftedSigmoid(D d, V x, Vec<RebindToUnsigned<D>> lift) {
  V shifted = x;
  const V r = ReduceByLn2(d, AtMost(x, ExpSaturation(d)), shifted, 64);
  const V scale = Pow2FromShifted(d, shifted);
  return Div(BitCast(d, Add(BitCast(RebindToUnsigned<D>(), scale), lift)),
             MulAdd(Polynomial(d, r, kSigmoidDecay), r, Add(scale, Splat(d, 0x1p64))));
}

// Below this the sigmoid is subnormal.
template <class D>
HWY_INLINE Vec<D> SigmoidUnderflow(D d) {
  return Splat(d, -87.34f, -708.4);
}

// The sigmoid of an x that is not below ExpUnderflow. It is slow where the result is subnormal.
template <class D, class V = Vec<D>>
HWY_INLINE V SigmoidBounded(D d, V x) {
  return LiftedSigmoid(d, x, Zero(RebindToUnsigned<D>()));
}

// A division with a subnormal result is slow. So such a result is computed as a multiple of the
// least subnormal number, and rounded to the integer that its bits spell.
template <class D, class V = Vec<D>>
HWY_INLINE V Sigmoid(D d, V x) {
  const RebindToUnsigned<D> du;
  constexpr TFromD<decltype(du)> kLeastExponent = kExponentBias<D> - 1 + kMantissaBits<D>;
  const auto is_tiny = Lt(x, SigmoidUnderflow(d));
  const V quotient = LiftedSigmoid(
      d, AtLeast(x, ExpUnderflow(d)),
      IfThenElseZero(RebindMask(du, is_tiny), Set(du, kLeastExponent << kMantissaBits<D>)));
  const V shift = IfThenElseZero(is_tiny, Splat(d, 0x1p23f, 0x1p52));
  const V result = Xor(Add(quotient, shift), shift);
  // The comparison applies flush_to_zero.
  return IfThenZeroElse(Eq(result, Zero(d)), result);
}

// With a = n ln 4 + h and t = tanh(h), e^2a is 16^n (1 + t) / (1 - t). One polynomial then serves
// both as the result near 0, and in 1 - 2 / (e^2a + 1) from where that no longer cancels.
template <class D, class V = Vec<D>>
HWY_INLINE V TanhFloat32(D d, V a) {
  const V one = Splat(d, 1);
  const V shift = Splat(d, kRoundingShift<D> + 32);
  const V shifted = NegMulAdd(a, Splat(d, std::numbers::log2e / 2), shift);
  const V minus_n = Sub(shifted, shift);
  const V h = MulAdd(minus_n, Splat(d, 2 * std::numbers::ln2), a);
  const V square = Mul(h, h);
  const V cube = Mul(h, square);
  const V rest = Polynomial(d, square, kTanh);
  const V t = MulAdd(cube, rest, h);
  // 1 + t is not computed from t, whose rounding error would be magnified where the sum cancels.
  const V one_plus_t = MulAdd(cube, rest, Add(one, h));
  // 2 / 16^n, as the low bits land two places up in the exponent field.
  const V scale = BitCast(d, ShiftLeft<25>(BitCast(RebindToUnsigned<D>(), shifted)));
  const V twice = NegMulAdd(t, scale, scale);
  const V far = Sub(one, Div(twice, MulAdd(twice, Splat(d, 0.5), one_plus_t)));
  return IfNegativeThenElse(minus_n, far, t);
}

template <class D, class V = Vec<D>>
HWY_INLINE V Tanh(D d, V x) {
  // Beyond this limit the result rounds to 1.
  const V a = AtMost(Abs(x), Splat(d, 10.0f, 20.0));
  if constexpr (kIsFloat32<D>) {
    return CopySignToAbs(TanhFloat32(d, a), x);
  } else {
    const V grown = Expm1Bounded(d, Add(a, a));
    return CopySignToAbs(Div(grown, Add(grown, Splat(d, 2))), x);
  }
}

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_MATH_SIGMOID_INL_H_
