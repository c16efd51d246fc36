// Functions of the normal distribution. Each joins a polynomial at the centre to a tail that is
// computed as its own small quantity, so that nothing cancels.
#if defined(LANEWISE_KERNELS_MATH_GAUSSIAN_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_MATH_GAUSSIAN_INL_H_
#undef LANEWISE_KERNELS_MATH_GAUSSIAN_INL_H_
#else
#define LANEWISE_KERNELS_MATH_GAUSSIAN_INL_H_
#endif

#include "kernels/math/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

// x Phi(x).
template <class D, class V = Vec<D>>
HWY_INLINE V Gelu(D d, V x) {
  const V one = Splat(d, 1);
  // The tail has rounded to 0 by this limit.
  const V a = AtMost(Abs(x), Splat(d, 14.5f, 39.0));
  const V square = Mul(a, a);
  const V centre = Mul(x, MulAdd(x, Polynomial(d, square, kGeluCentre), Splat(d, 0.5)));

  const V positive_part = IfThenElse(Gt(x, Zero(d)), x, SignBit(d));
  V tail = x;
  if constexpr (kIsFloat32<D>) {
    tail = NegMulAdd(a, Exp2Coarse(d, Polynomial(d, Sub(a, one), kGeluTailLog2)), positive_part);
  } else {
    const V five = Splat(d, 5);
    const V factor = Mul(a, Polynomial(d, Div(Sub(a, five), Add(a, five)), kGeluTailRatio));
    tail = NegMulAdd(factor, ExpBounded(d, Mul(square, Splat(d, -0.5))), positive_part);
  }
  return IfThenElse(Le(a, one), centre, tail);
}

// x (1 + tanh(u)) / 2 with u = sqrt(2 / pi) (x + 0.044715 x^3), which is x sigmoid(2u).
template <class D, class V = Vec<D>>
HWY_INLINE V GeluTanh(D d, V x) {
  constexpr double kLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  // Keeps -infinity from meeting a sigmoid of 0.
  x = AtLeast(x, Splat(d, -30));
  const V slope = MulAdd(Mul(x, x), Splat(d, kLinear * 0.044715), Splat(d, kLinear));
  return TimesSigmoid(d, x, Mul(x, slope));
}

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_MATH_GAUSSIAN_INL_H_
