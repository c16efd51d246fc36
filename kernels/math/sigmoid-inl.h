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
  const auto divide = [&](V scale, V r, const auto& decay) LANEWISE_INLINE_LAMBDA {
    return Div(BitCast(d, Add(BitCast(RebindToUnsigned<D>(), scale), lift)),
               MulAdd(Polynomial(d, r, decay), r, Add(scale, Splat(d, 0x1p64))));
  };
  if constexpr (kHasQuickLookup) {
    const V r = ReduceByEighths(d, AtMost(x, ExpSaturation(d)), shifted, 64);
    return divide(Pow2FromEighths(d, shifted), r, kSigmoidDecayOfEighth);
  } else {
    const V r = ReduceByLn2(d, AtMost(x, ExpSaturation(d)), shifted, 64);
    return divide(Pow2FromShifted(d, shifted), r, kSigmoidDecay);
  }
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

// tanh(n ln 4), which is (16^n - 1) / (16^n + 1). Each is within an eighth of an ULP of a float32,
// which matters as TanhFloat32 magnifies that error up to four times.
alignas(32) inline constexpr std::array<float, 8> kTanhOfSteps = [] {
  std::array<float, 8> table{};
  double power = 1;
  for (size_t n = 0; n < table.size(); ++n, power *= 16)
    table[n] = static_cast<float>((power - 1) / (power + 1));
  return table;
}();

// For a = n ln 4 + h, from 0 to 10. With t = tanh(h) and c = tanh(n ln 4), the result is
// c + (1 - c^2) t / (1 + c t). The polynomial is for h / t, which converges faster than one for t.
template <class D, class V = Vec<D>>
HWY_INLINE V TanhFloat32(D d, V a) {
  const V one = Splat(d, 1);
  const V shift = Splat(d, kRoundingShift<D>);
  const V shifted = MulAdd(a, Splat(d, std::numbers::log2e / 2), shift);
  const V h = NegMulAdd(Sub(shifted, shift), Splat(d, 2 * std::numbers::ln2), a);
  const V square = Mul(h, h);
#if HWY_NATIVE_FMA
  const V h_over_t = MulAdd(Polynomial(d, square, kCoth), square, one);
  const V c = LookUpEach(kTanhOfSteps, shifted);
  return MulAdd(NegMulAdd(c, c, one), Div(h, MulAdd(c, h, h_over_t)), c);
#else
  // Unfused, 1 - c^2 and 1 + c t would cancel. This is 1 - 2 / (e^2a + 1), where e^2a is
  // 16^n (1 + t) / (1 - t). Computing 1 + t from t would magnify its rounding error.
  const V rest = Polynomial(d, square, kTanh);
  const V cube = Mul(h, square);
  const V t = MulAdd(cube, rest, h);
  const V one_plus_t = MulAdd(cube, rest, Add(one, h));
  // 2 / 16^n, as the low bits land two places up in the exponent field.
  const RebindToUnsigned<D> du;
  const V scale = BitCast(d, Sub(BitCast(du, Splat(d, 2)), ShiftLeft<25>(BitCast(du, shifted))));
  const V twice = NegMulAdd(t, scale, scale);
  const V far = Sub(one, Div(twice, MulAdd(twice, Splat(d, 0.5), one_plus_t)));
  return IfThenElse(Gt(shifted, shift), far, t);
#endif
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
