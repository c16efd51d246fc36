// x^y. The exponential multiplies the logarithm's error by up to 745, so that needs a dozen more
// bits than the result: float64 for float32, and pairs of float64 for float64. A small exponent
// needs fewer, and gets by with pairs of float32.
#if defined(LANEWISE_KERNELS_MATH_POW_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_MATH_POW_INL_H_
#undef LANEWISE_KERNELS_MATH_POW_INL_H_
#else
#define LANEWISE_KERNELS_MATH_POW_INL_H_
#endif

#include "kernels/math/exp-inl.h"
#include "kernels/math/log-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

// Whether PowInPairs takes these float32 lanes: the error stays small, and the result normal.
template <class D, class V = Vec<D>>
HWY_INLINE Mask<D> SuitsPairs(D d, V x, V y) {
  V exponent = x;
  ExponentField(d, x, exponent);
  const V bound = Mul(Abs(y), Add(Abs(exponent), Splat(d, 4)));
  return And(IsPositiveAndNormal(d, x), Lt(bound, Splat(d, 124)));
}

// x^y in float32 lanes, on a target with FMA. A value and its `_low` are a pair, whose sum has
// about twice the bits.
template <class D, class V = Vec<D>>
HWY_INLINE V PowInPairs(D d, V x, V y) {
  constexpr double kSlope = std::numbers::log2e;
  const V one = Splat(d, 1);
  V exponent = x;
  const V m = SplitExponent(d, x, exponent);
  // log2(m) = log2(1 + s) - log2(inverse), where the inverse is that of m's nearest tenth.
  const V tenth = MulAdd(m, Splat(d, 10), Splat(d, kRoundingShift<D> - 7));
  const V s = MulSub(m, LookUpEach(kShortInverses, tenth), one);
  const V coarse = Add(exponent, LookUpEach(kShortInverseLogs, tenth));
  const V slope = Splat(d, kSlope);
  const V log = MulAdd(s, slope, coarse);
  const V rest =
      MulAdd(s, Polynomial(d, s, kLog2Tail), Splat(d, kSlope - static_cast<float>(kSlope)));
  const V log_low = MulAdd(
      s, rest, Add(LookUpEach(kShortInverseLogsLow, tenth), MulAdd(s, slope, Sub(coarse, log))));

  // y log2(x) = n + r, with n whole.
  const V shift = Splat(d, kRoundingShift<D>);
  const V shifted = MulAdd(y, Add(log, log_low), shift);
  const V r = MulAdd(y, log_low, MulSub(y, log, Sub(shifted, shift)));
  const V ln2 = Splat(d, std::numbers::ln2);
  const V lead = MulAdd(r, ln2, one);
  const V power =
      Add(lead, MulAdd(Mul(r, r), Polynomial(d, r, kExp2Tail), MulAdd(r, ln2, Sub(one, lead))));
  const RebindToUnsigned<D> du;
  return BitCast(d, Add(BitCast(du, power), BitCast(du, Pow2FromShifted(d, shifted))));
}

// (m 2^exponent)^y, good for rounding to float32.
template <class D, class V = Vec<D>>
HWY_INLINE V PowForFloat32(D d, V m, V exponent, V y) {
  const V one = Splat(d, 1);
  const V s = Div(Sub(m, one), Add(m, one));
  const V log2 = MulAdd(s, Polynomial(d, Mul(s, s), kLog2Ratio), exponent);
  return Exp2Coarse(d, Min(Max(Mul(y, log2), Splat(d, -200)), Splat(d, 200)));
}

// log(m 2^exponent), as the value returned plus `low`.
template <class D, class V = Vec<D>>
HWY_INLINE V LogExtended(D d, V m, V exponent, V& low) {
  const V one = Splat(d, 1);
  const V two = Splat(d, 2);
  // s = f / (2 + f). Its remainder, f - 2s - s f, cancels exactly.
  const V f = Sub(m, one);
  const V inverse = Div(one, Add(m, one));
  const V s = Mul(f, inverse);
  const V s_f = Mul(s, f);
  const V s_low = Mul(Sub(Sub(NegMulAdd(two, s, f), s_f), ProductError(d, s, f, s_f)), inverse);

  // The series' second term, 2 s^3 / 3, is too large to round.
  const V square = Mul(s, s);
  const V cube = Mul(square, s);
  const V cube_low = MulAdd(ProductError(d, s, s, square), s, ProductError(d, square, s, cube));
  const V two_thirds = Splat(d, 0x1.5555555555555p-1);
  const V second = Mul(cube, two_thirds);
  const V rest =
      MulAdd(square, Polynomial(d, square, kLogRatioExtended), Splat(d, 0x1.5555555555555p-55));
  V small = MulAdd(cube_low, two_thirds, ProductError(d, cube, two_thirds, second));
  small = MulAdd(Add(s_low, s_low), MulAdd(square, Add(square, one), one), small);
  small = MulAdd(exponent, Ln2Low(d), small);

  const V whole = Mul(exponent, Ln2High(d));
  const V first = Add(s, s);
  const V partial = Add(whole, first);
  const V sum = Add(partial, second);
  small = Add(small, Add(SumError(whole, first, partial), SumError(partial, second, sum)));
  small = MulAdd(cube, rest, small);
  const V high = Add(sum, small);
  low = SumError(sum, small, high);
  return high;
}

// (m 2^exponent)^y. The error before the last rounding is far below half an ULP, so a power that is
// representable comes out exactly, which a Cast to an integer relies on.
template <class D, class V = Vec<D>>
HWY_INLINE V PowForFloat64(D d, V m, V exponent, V y) {
  V log_low = m;
  const V log = LogExtended(d, m, exponent, log_low);
  // Past this any base but 1 overflows or vanishes, and ProductError would overflow as well.
  y = Min(Max(y, Splat(d, -0x1p70)), Splat(d, 0x1p70));
  const V power = Mul(y, log);
  const V bounded = Min(Max(power, ExpUnderflow(d)), Neg(ExpUnderflow(d)));
  const V power_low =
      IfThenElseZero(Eq(power, bounded), MulAdd(y, log_low, ProductError(d, y, log, power)));

  const V n =
      Sub(MulAdd(bounded, Splat(d, std::numbers::log2e), ExponentShift(d)), ExponentShift(d));
  const V r_high = NegMulAdd(n, Ln2High(d), bounded);
  const V r_low = NegMulAdd(n, Ln2Low(d), power_low);
  const V r = Add(r_high, r_low);
  const V one = Splat(d, 1);
  const V lead = Add(one, r_high);
  const V tail =
      MulAdd(Mul(r, r), Polynomial(d, r, kExpm1), Add(SumError(one, r_high, lead), r_low));
  return TimesPow2(d, Add(lead, tail), n);
}

template <typename Result, class D, class V = Vec<D>>
HWY_INLINE V PowFromParts(D d, V m, V exponent, V y) {
  if constexpr (std::is_same_v<Result, float>) {
    return PowForFloat32(d, m, exponent, y);
  } else {
    return PowForFloat64(d, m, exponent, y);
  }
}

// x^y with the special cases of C99 Annex F.
template <typename Result, class D, class V = Vec<D>>
HWY_NOINLINE V PowOfAnything(D d, V x, V y) {
  const V one = Splat(d, 1);
  const V magnitude = Abs(x);
  V exponent = x;
  const V m = SplitAnyExponent(d, magnitude, exponent);
  V result = PowFromParts<Result>(d, m, exponent, y);

  const auto at_limit = Or(Or(Eq(x, Zero(d)), IsInf(x)), IsInf(y));
  const auto vanishes = Xor(Gt(magnitude, one), Gt(y, Zero(d)));
  result = IfThenElse(at_limit, IfThenZeroElse(vanishes, Inf(d)), result);
  result = IfThenElse(Eq(magnitude, one), one, result);

  const auto whole = Eq(Trunc(y), y);
  const V half = Mul(y, Splat(d, 0.5));
  result = IfThenElse(AndNot(Eq(Trunc(half), half), whole), CopySignToAbs(result, x), result);
  const auto complex = AndNot(whole, AndNot(IsInf(x), Lt(x, Zero(d))));
  result = IfThenElse(Or(complex, IsEitherNaN(x, y)), NaN(d), result);
  return IfThenElse(Or(Eq(x, one), Eq(y, Zero(d))), one, result);
}

// x^y for a positive normal x and a finite y. `Result` is the type that it will be rounded to.
template <typename Result, class D, class V = Vec<D>>
HWY_INLINE V PowOfUsual(D d, V x, V y) {
  V exponent = x;
  const V m = SplitExponent(d, x, exponent);
  return PowFromParts<Result>(d, m, exponent, y);
}

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_MATH_POW_INL_H_
