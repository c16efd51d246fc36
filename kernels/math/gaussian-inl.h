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

template <class D, class V = Vec<D>>
HWY_INLINE V Erf(D d, V x) {
  const V edge = Splat(d, 0.875);
  // Beyond this limit the result rounds to 1.
  const V a = AtMost(Abs(x), Splat(d, 4.0f, 6.0));
  const V centre = MulAdd(a, Polynomial(d, Mul(a, a), kErfCentre), a);
  V shifted = a;
  const V r = ReduceByLn2(d, Polynomial(d, Sub(a, edge), kErfTail), shifted);
  const V tail = NegMulAdd(ExpReduced(d, r), Pow2FromShifted(d, shifted), Splat(d, 1));
  return CopySignToAbs(IfThenElse(Gt(a, edge), tail, centre), x);
}

// x Phi(x), which is max(x, 0) - |x| Phi(-|x|).
template <class D, class V = Vec<D>>
HWY_INLINE V Gelu(D d, V x) {
  // Beyond this limit the tail rounds to 0.
  const V a = AtMost(Abs(x), Splat(d, 14.5f, 39.0));
  const V positive_part = AtLeast(x, SignBit(d));
  if constexpr (kIsFloat32<D>) {
    // A polynomial in `a` itself would cancel too much for the far tail.
    const V ratio = Div(a, Add(a, Splat(d, 4)));
    const V slope = MulSub(a, Polynomial(d, ratio, kGeluExponent), Splat(d, 0x1.26aec2p+0));
    const V shift = Splat(d, kRoundingShift<D>);
    const V shifted = MulAdd(a, slope, shift);
    const V r = MulSub(a, slope, Sub(shifted, shift));
    const V product = MulAdd(Mul(a, r), Polynomial(d, r, kExp2), a);
    return Sub(positive_part, TimesPow2(d, product, Sub(shifted, Splat(d, kRoundingShift<D> + 1))));
  } else {
    const V square = Mul(a, a);
    const V centre = Mul(x, MulAdd(x, Polynomial(d, square, kGeluCentre), Splat(d, 0.5)));
    const V five = Splat(d, 5);
    const V factor = Mul(a, Polynomial(d, Div(Sub(a, five), Add(a, five)), kGeluTailRatio));
    const V tail = NegMulAdd(factor, ExpBounded(d, Mul(square, Splat(d, -0.5))), positive_part);
    return IfThenElse(Le(a, Splat(d, 1)), centre, tail);
  }
}

// x (1 + tanh(u)) / 2 with u = sqrt(2 / pi) (x + 0.044715 x^3), which is x sigmoid(2u).
template <class D, class V = Vec<D>>
HWY_INLINE V GeluTanh(D d, V x) {
  constexpr double kLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const V slope = MulAdd(Mul(x, x), Splat(d, kLinear * 0.044715), Splat(d, kLinear));
  return TimesSigmoid(d, x, Mul(x, slope));
}

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_MATH_GAUSSIAN_INL_H_
