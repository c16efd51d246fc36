// Quotients and remainders. No target divides integers in vectors, so they go through a float that
// holds them.
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise/division.cc"
#include <hwy/foreach_target.h>

#include "kernels/elementwise/convert-inl.h"
#include "kernels/elementwise/map-inl.h"
#include "kernels/math/basics-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {
namespace {

// The float type in which integers of type T are divided. If a / b is not whole, its relative
// distance from any whole number is at least 1 / (|a| + |b|). So while the operands are well below
// the size of the significand, rounding cannot change the truncated quotient.
template <typename T>
using ExactFloat =
    std::conditional_t<hwy::IsFloat<T>(), T, std::conditional_t<sizeof(T) <= 2, float, double>>;

template <class D, class V = Vec<D>>
HWY_NOINLINE V DivideLaneByLane(D d, V a, V b) {
  HWY_ALIGN TFromD<D> dividends[HWY_MAX_LANES_D(D)];
  HWY_ALIGN TFromD<D> divisors[HWY_MAX_LANES_D(D)];
  Store(a, d, dividends);
  Store(b, d, divisors);
  for (size_t i = 0; i < Lanes(d); ++i) {
    // Dividing the lowest integer by -1 would trap.
    const bool negates = hwy::IsSigned<TFromD<D>>() && divisors[i] == static_cast<TFromD<D>>(-1);
    dividends[i] = negates ? static_cast<TFromD<D>>(0 - static_cast<uint64_t>(dividends[i]))
                           : dividends[i] / divisors[i];
  }
  return Load(d, dividends);
}

template <class D, class V = Vec<D>>
HWY_INLINE bool FitFloat64(D d, V a, V b) {
  const RebindToUnsigned<D> du;
  const V offset = Set(d, hwy::IsSigned<TFromD<D>>() ? TFromD<D>{1} << 50 : 0);
  const auto high_bits = ShiftRight<51>(BitCast(du, Or(Add(a, offset), Add(b, offset))));
  return AllTrue(du, Eq(high_bits, Zero(du)));
}

// Truncates and wraps. No lane of `b` is zero.
template <class D, class V = Vec<D>>
HWY_INLINE V DivideIntegers(D d, V a, V b) {
  using T = TFromD<D>;
  if constexpr (sizeof(T) == 8) {
    if (HWY_UNLIKELY(!FitFloat64(d, a, b))) return DivideLaneByLane(d, a, b);
  }
  const Rebind<ExactFloat<T>, D> df;
  const auto quotient = Div(Convert(df, a), Convert(df, b));
  if constexpr (sizeof(T) <= 2) {
    return Convert(d, ConvertInRangeTo(Rebind<int32_t, D>(), quotient));
  } else if constexpr (sizeof(T) == 8) {
    return ConvertInRangeTo(d, quotient);
  } else if constexpr (hwy::IsSigned<T>()) {
    return IfThenElse(Eq(b, Set(d, -1)), Neg(a), DemoteInRangeTo(d, quotient));
  } else {
    return DemoteInRangeTo(d, quotient);
  }
}

struct DivisionFunctor : Functor {
  template <typename T>
  using Widest = ExactFloat<T>;

  // If any divisor is zero, records the failure and returns `a`.
  template <class D, class V>
  V Quotient(D d, V a, V b) {
    if (HWY_LIKELY(AllFalse(d, Eq(b, Zero(d))))) return DivideIntegers(d, a, b);
    ok = false;
    return a;
  }
};

struct DivOp : DivisionFunctor {
  static constexpr std::string_view kName = "Div";
  static constexpr bool kConvertsFloat16 = true;
  template <class D, class V>
  V operator()(D d, V a, V b) {
    if constexpr (FloatVector<V>) {
      return Div(a, b);
    } else {
      return Quotient(d, a, b);
    }
  }
};

// Turns a remainder with the dividend's sign into one with the divisor's.
template <class D, class V = Vec<D>>
HWY_INLINE V WithSignOfDivisor(D d, V remainder, V b) {
  const auto differs = AndNot(Eq(remainder, Zero(d)), Xor(Lt(remainder, Zero(d)), Lt(b, Zero(d))));
  const V result = IfThenElse(differs, Add(remainder, b), remainder);
  if constexpr (FloatVector<V>) return CopySign(result, b);
  return result;
}

template <bool kFloored>
struct IntegerRemainder : DivisionFunctor {
  static constexpr std::string_view kName = kFloored ? "Mod" : "Fmod";
  template <class D, class V>
  V operator()(D d, V a, V b) {
    const V remainder = Sub(a, Mul(Quotient(d, a, b), b));
    return kFloored ? WithSignOfDivisor(d, remainder, b) : remainder;
  }
};

template <bool kFloored>
struct FloatRemainder : RareLanesFunctor {
  static constexpr std::string_view kName = kFloored ? "Mod" : "Fmod";

  // With such a divisor, no product overflows or vanishes.
  template <class D, class V>
  static auto IsModerate(D d, V b) {
    return And(Gt(Abs(b), Splat(d, 0x1p-60)), Lt(Abs(b), Splat(d, 0x1p60)));
  }
  // In the usual lanes the rounded quotient is at most 1 too large.
  template <class D, class V>
  auto IsUsual(D d, V a, V b) const {
    return And(IsModerate(d, b), Lt(Abs(a), Mul(Abs(b), Splat(d, 0x1p22f, 0x1p51))));
  }
  template <class D, class V>
  static V OfMagnitudes(D d, V a, V b) {
    const V quotient = Trunc(Div(a, b));
    const V product = Mul(quotient, b);
    const V rest = Sub(Sub(a, product), ProductError(d, quotient, b, product));
    return IfThenElse(Lt(rest, Zero(d)), Add(rest, b), rest);
  }
  template <class D, class V>
  V operator()(D d, V a, V b) const {
    const V remainder = CopySign(OfMagnitudes(d, Abs(a), Abs(b)), a);
    return kFloored ? WithSignOfDivisor(d, remainder, b) : remainder;
  }
  template <class D, class V>
  V Anything(D d, V a, V b) const {
    if (!AllTrue(d, And(IsModerate(d, b), Lt(Abs(a), Splat(d, 0x1p110f, 0x1p990)))))
      return LaneByLane(d, a, b);
    // A large dividend is first reduced by the divisor times a power of two, as in long division.
    const RebindToSigned<D> di;
    const auto exponent_of = [&](V v)
                                 LANEWISE_INLINE_LAMBDA { return BitCast(di, And(v, Inf(d))); };
    const auto reach = exponent_of(Mul(b, Splat(d, 0x1p21f, 0x1p50)));
    while (!AllTrue(d, IsUsual(d, a, b))) {
      const auto lift = Max(Sub(exponent_of(a), reach), Zero(di));
      a = CopySign(OfMagnitudes(d, Abs(a), BitCast(d, Add(BitCast(di, Abs(b)), lift))), a);
    }
    return (*this)(d, a, b);
  }
  // fmod is exact, so every C library gives the same bits.
  template <class D, class V>
  static V LaneByLane(D d, V a, V b) {
    HWY_ALIGN TFromD<D> dividends[HWY_MAX_LANES_D(D)];
    HWY_ALIGN TFromD<D> divisors[HWY_MAX_LANES_D(D)];
    Store(a, d, dividends);
    Store(b, d, divisors);
    for (size_t i = 0; i < Lanes(d); ++i) dividends[i] = std::fmod(dividends[i], divisors[i]);
    return kFloored ? WithSignOfDivisor(d, Load(d, dividends), b) : Load(d, dividends);
  }
};

template <bool kFloored>
using RemainderOp = ByKind<FloatRemainder<kFloored>, IntegerRemainder<kFloored>>;

}  // namespace

constinit const ElementwiseFamily kDivisionFamily =
    kEntries<DivOp, RemainderOp<true>, RemainderOp<false>>;

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
