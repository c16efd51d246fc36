// The circular functions and their inverses.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise/trigonometric.cc"
#include "kernels/foreach_target_but_sse4.h"

#include "kernels/elementwise/map-inl.h"
#include "kernels/math/basics-inl.h"
#include "kernels/math/huge_angle.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {
namespace {

// The largest angle that subtracting the parts of pi / 2 reduces with full precision.
template <typename T>
constexpr double kHugeAngle =
    sizeof(T) == 4 ? (HWY_NATIVE_FMA ? 0x1p18 : 0x1p13) : (HWY_NATIVE_FMA ? 0x1p40 : 0x1p20);

// Splits an angle into n pi / 2 + r with |r| <= pi / 4. Returns r, and gives n + extra in the low
// bits of `quarter_turns`.
template <class D, class V = Vec<D>>
HWY_INLINE V ReduceAngle(D d, V angle, int extra, V& quarter_turns) {
  const V shift = Splat(d, kRoundingShift<D> + extra);
  quarter_turns = MulAdd(angle, Splat(d, 2 * std::numbers::inv_pi), shift);
  const V n = Sub(quarter_turns, shift);
  const auto& parts = *std::get<HWY_NATIVE_FMA ? 0 : 1>(std::pair(&kHalfPi, &kHalfPiShort));
  HWY_UNROLL(4)
  for (size_t i = 0; i < parts.float32.size(); ++i) angle = NegMulAdd(n, Term(d, parts, i), angle);
  return angle;
}

// The same for float32 angles up to kHugeAngle<double>, by way of float64.
template <class D, class V = Vec<D>>
HWY_INLINE V ReduceAngleInFloat64(D d, V angle, int extra, V& quarter_turns) {
  const Repartition<double, D> wide;
  const Half<D> half;
  auto lower_turns = Zero(wide);
  auto upper_turns = Zero(wide);
  const auto lower = ReduceAngle(wide, PromoteLowerTo(wide, angle), extra, lower_turns);
  const auto upper = ReduceAngle(wide, PromoteUpperTo(wide, angle), extra, upper_turns);
  quarter_turns = ConcatEven(d, BitCast(d, upper_turns), BitCast(d, lower_turns));
  return Combine(d, DemoteTo(half, upper), DemoteTo(half, lower));
}

// Redoes the lanes of `rest` and `quarter_turns` whose angle is beyond kHugeAngle<double>.
template <class D, class V = Vec<D>>
HWY_NOINLINE V ReduceHugeAngles(D d, V angle, int extra, V rest, V& quarter_turns) {
  using T = TFromD<D>;
  // ReduceAngle has made NaN of infinity.
  const V limit = Splat(d, kHugeAngle<double>);
  const auto is_huge = And(Gt(angle, limit), Lt(angle, Inf(d)));
  HWY_ALIGN T angles[HWY_MAX_LANES_D(D)];
  HWY_ALIGN T rests[HWY_MAX_LANES_D(D)];
  HWY_ALIGN T turns[HWY_MAX_LANES_D(D)];
  // Every lane is reduced, as a branch on the data could not be predicted.
  Store(IfThenElse(is_huge, angle, limit), d, angles);
  for (size_t i = 0; i < Lanes(d); ++i) {
    const ReducedAngle reduced = ReduceHugeAngle(angles[i]);
    rests[i] = static_cast<T>(reduced.rest);
    turns[i] = static_cast<T>(kRoundingShift<D> + extra + reduced.quarter_turns);
  }
  quarter_turns = IfThenElse(is_huge, Load(d, turns), quarter_turns);
  return IfThenElse(is_huge, Load(d, rests), rest);
}

template <class D, class V = Vec<D>>
HWY_INLINE V ReduceAnyAngle(D d, V angle, int extra, V& quarter_turns) {
  V rest = ReduceAngle(d, angle, extra, quarter_turns);
  if constexpr (kIsFloat32<D>) {
    const auto is_large = Gt(angle, Splat(d, kHugeAngle<float>));
    V turns = angle;
    rest = IfThenElse(is_large, ReduceAngleInFloat64(d, angle, extra, turns), rest);
    quarter_turns = IfThenElse(is_large, turns, quarter_turns);
  }
  if (HWY_LIKELY(AllFalse(d, Gt(angle, Splat(d, kHugeAngle<double>))))) return rest;
  // The call gets a copy, so that quarter_turns can stay in a register.
  V turns = quarter_turns;
  rest = ReduceHugeAngles(d, angle, extra, rest, turns);
  quarter_turns = turns;
  return rest;
}

template <class D, class V = Vec<D>>
HWY_INLINE V CosReduced(D d, V square) {
  return MulAdd(square, Polynomial(d, square, kCos), Splat(d, 1));
}

template <class D, class V = Vec<D>>
HWY_INLINE Mask<D> IsOdd(D d, V shifted) {
  const RebindToUnsigned<D> du;
  return RebindMask(d, TestBit(BitCast(du, shifted), Set(du, 1)));
}

// Moves bit kBit of an integer that kRoundingShift left in the low bits to the sign bit.
template <int kBit, class D, class V = Vec<D>>
HWY_INLINE V BitAsSign(D d, V shifted) {
  return BitCast(
      d, ShiftLeft<8 * sizeof(TFromD<D>) - 1 - kBit>(BitCast(RebindToUnsigned<D>(), shifted)));
}

// Negates the lanes in which `signs` has its sign bit set.
template <class D, class V = Vec<D>>
HWY_INLINE V FlipSigns(D d, V v, V signs) {
  return Xor(v, And(signs, SignBit(d)));
}

// kCos in the lanes of `is_cos`, and elsewhere kSin, which is one term shorter.
template <size_t kFirst = 0, class D, class V = Vec<D>>
HWY_INLINE V CosOrSinPolynomial(D d, Mask<D> is_cos, V square) {
  const V of_cos = Term(d, kCos, kFirst);
  if constexpr (kFirst == TermsFor<D>(kSin).size()) {
    return IfThenElseZero(is_cos, of_cos);
  } else {
    const V rest = CosOrSinPolynomial<kFirst + 1>(d, is_cos, square);
    return MulAdd(rest, square, IfThenElse(is_cos, of_cos, Term(d, kSin, kFirst)));
  }
}

// cos(r) in the lanes of `is_cos`, and sin(r) elsewhere. AVX-512 chooses among coefficients, since
// AMD's CPUs blend beside their multiply-adds. The bits are the same.
template <class D, class V = Vec<D>>
HWY_INLINE V CosOrSinReduced(D d, Mask<D> is_cos, V r) {
  const V square = Mul(r, r);
  if constexpr (kHasAvx512) {
    return MulAdd(IfThenElse(is_cos, square, Mul(r, square)), CosOrSinPolynomial(d, is_cos, square),
                  IfThenElse(is_cos, Splat(d, 1), r));
  } else {
    return IfThenElse(is_cos, CosReduced(d, square), OddSeries(d, r, square, kSin));
  }
}

// sin(n pi / 2 + r), with the sign of `signs` applied.
template <class D, class V = Vec<D>>
HWY_INLINE V SinFromParts(D d, V r, V quarter_turns, V signs) {
  const V value = CosOrSinReduced(d, IsOdd(d, quarter_turns), r);
  return FlipSigns(d, value, Xor(signs, BitAsSign<1>(d, quarter_turns)));
}

// Reduces |x|, and leaves the rest to Op::FromParts.
template <class Op, int kExtraQuarterTurns>
struct PeriodicFunctor : LeanFunctor {
  template <class D, class V>
  auto IsUsual(D d, V x) const {
    return Le(Abs(x), Splat(d, kHugeAngle<TFromD<D>>));
  }
  template <class D, class V>
  V operator()(D d, V x) const {
    V quarter_turns = x;
    const V r = ReduceAngle(d, Abs(x), kExtraQuarterTurns, quarter_turns);
    return Op::FromParts(d, x, r, quarter_turns);
  }
  template <class D, class V>
  V Anything(D d, V x) const {
    V quarter_turns = x;
    const V r = ReduceAnyAngle(d, Abs(x), kExtraQuarterTurns, quarter_turns);
    return Op::FromParts(d, x, r, quarter_turns);
  }
};

struct SinOp : PeriodicFunctor<SinOp, 0> {
  static constexpr std::string_view kName = "Sin";
  template <class D, class V>
  static V FromParts(D d, V x, V r, V quarter_turns) {
    return SinFromParts(d, r, quarter_turns, x);
  }
};

struct CosOp : PeriodicFunctor<CosOp, 1> {
  static constexpr std::string_view kName = "Cos";
  template <class D, class V>
  static V FromParts(D d, V, V r, V quarter_turns) {
    return SinFromParts(d, r, quarter_turns, Zero(d));
  }
};

struct TanOp : PeriodicFunctor<TanOp, 0> {
  static constexpr std::string_view kName = "Tan";
  template <class D, class V>
  static V FromParts(D d, V x, V r, V quarter_turns) {
    const V square = Mul(r, r);
    const V sin = OddSeries(d, r, square, kSin);
    const V cos = CosReduced(d, square);
    const auto odd = IsOdd(d, quarter_turns);
    return FlipSigns(d, Div(IfThenElse(odd, cos, sin), IfThenElse(odd, sin, cos)),
                     Xor(x, BitAsSign<0>(d, quarter_turns)));
  }
};

// quarter_turns pi / 2 + angle, where the product is exact.
template <class D, class V = Vec<D>>
HWY_INLINE V PlusQuarterTurns(D d, V angle, V quarter_turns) {
  return MulAdd(quarter_turns, Term(d, kHalfPi, 0),
                MulAdd(quarter_turns, Term(d, kHalfPi, 1), angle));
}

// asin(a) up to 1/2, and from there on acos(a), which is 2 asin(sqrt((1 - a) / 2)).
template <class D, class V = Vec<D>>
HWY_INLINE V AsinOrAcos(D d, V a, Mask<D> is_small) {
  const V half = Splat(d, 0.5);
  const V folded = NegMulAdd(a, half, half);
  const V root = Sqrt(folded);
  return OddSeries(d, IfThenElse(is_small, a, Add(root, root)),
                   IfThenElse(is_small, Mul(a, a), folded), kAsin);
}

struct AsinOp : Functor {
  static constexpr std::string_view kName = "Asin";
  template <class D, class V>
  V operator()(D d, V x) const {
    const auto is_small = Le(Abs(x), Splat(d, 0.5));
    const V angle = AsinOrAcos(d, Abs(x), is_small);
    return CopySign(IfThenElse(is_small, angle, PlusQuarterTurns(d, Neg(angle), Splat(d, 1))), x);
  }
};

struct AcosOp : Functor {
  static constexpr std::string_view kName = "Acos";
  template <class D, class V>
  V operator()(D d, V x) const {
    const auto is_small = Le(Abs(x), Splat(d, 0.5));
    const V angle = FlipSigns(d, AsinOrAcos(d, Abs(x), is_small), x);
    const V turns = IfThenElse(is_small, Splat(d, 1), IfThenElseZero(Lt(x, Zero(d)), Splat(d, 2)));
    return PlusQuarterTurns(d, IfThenElse(is_small, Neg(angle), angle), turns);
  }
};

struct AtanOp : Functor {
  static constexpr std::string_view kName = "Atan";
  // Measures from the nearest of 0, pi / 4 and pi / 2. From 1/2 to 2, a - 1 is exact.
  template <class D, class V>
  V operator()(D d, V x) const {
    const V one = Splat(d, 1);
    const V a = Abs(x);
    const auto middle = Gt(a, Splat(d, 0.5));
    const auto far = Gt(a, Splat(d, 2));
    const V u = Div(IfThenElse(far, Neg(one), Sub(a, IfThenElseZero(middle, one))),
                    IfThenElse(far, a, Add(IfThenElseZero(middle, a), one)));
    const V turns = IfThenElse(far, one, IfThenElseZero(middle, Splat(d, 0.5)));
    return CopySign(PlusQuarterTurns(d, OddSeries(d, u, Mul(u, u), kAtan), turns), x);
  }
};

}  // namespace

constinit const ElementwiseFamily kTrigonometricFamily =
    kEntries<SinOp, CosOp, TanOp, AsinOp, AcosOp, AtanOp>;

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
