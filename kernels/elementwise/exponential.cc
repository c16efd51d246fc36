// Exponentials, logarithms, and the hyperbolic functions and Erf, which are made of them.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise/exponential.cc"
#include "kernels/foreach_target_but_sse4.h"

#include "kernels/elementwise/gates-inl.h"
#include "kernels/elementwise/map-inl.h"
#include "kernels/math/gaussian-inl.h"
#include "kernels/math/log-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {
namespace {

struct ExpOp : LeanFunctor {
  static constexpr std::string_view kName = "Exp";
  static constexpr bool kConvertsFloat16 = true;
  // Masks of -infinity are common.
  static constexpr bool kUnrollsAnything = true;
  template <class D, class V>
  HWY_INLINE auto IsUsual(D d, V x) const {
    return HasNormalExp(d, x);
  }
  template <class D, class V>
  HWY_INLINE V operator()(D d, V x) const {
    return ExpTimesPow2(d, x, 0);
  }
  template <class D, class V>
  HWY_INLINE V Anything(D d, V x) const {
    // A product that underflows is slow, so the lanes that vanish compute e^0 instead.
    const auto vanishes = Lt(x, ExpUnderflow(d));
    const V bounded = IfThenZeroElse(vanishes, AtMost(x, Neg(ExpUnderflow(d))));
    return IfThenZeroElse(vanishes, ExpBounded(d, bounded));
  }
};

struct LogOp : LeanFunctor {
  static constexpr std::string_view kName = "Log";
  static constexpr bool kConvertsFloat16 = true;
  template <class D, class V>
  HWY_INLINE auto IsUsual(D d, V x) const {
    return IsPositiveAndNormal(d, x);
  }
  template <class D, class V>
  HWY_INLINE V operator()(D d, V x) const {
    V exponent = x;
    const V m = SplitExponent(d, x, exponent);
    return LogFromParts(d, Sub(m, Splat(d, 1)), exponent);
  }
  template <class D, class V>
  HWY_INLINE V Anything(D d, V x) const {
    return LogOfAnything(d, x);
  }
};

struct Expm1Op : Functor {
  static constexpr std::string_view kName = "Expm1";
  template <class D, class V>
  V operator()(D d, V x) const {
    const V one = Splat(d, 1);
    V shifted = x;
    const V bounded = AtMost(AtLeast(x, Neg(ExpSaturation(d))), Neg(ExpUnderflow(d)));
    const V q = Expm1Reduced(d, ReduceByLn2(d, bounded, shifted));
    // Near overflow the result is finite though 2^n is not.
    const V large = TimesPow2(d, Add(q, one), Sub(shifted, ExponentShift(d)));
    const V scale = Pow2FromShifted(d, shifted);
    return CopySign(IfThenElse(Gt(x, ExpSaturation(d)), large, MulAdd(scale, q, Sub(scale, one))),
                    x);
  }
};

struct Log1pOp : Functor {
  static constexpr std::string_view kName = "Log1p";
  template <class D, class V>
  V operator()(D d, V x) const {
    const V minus_one = Splat(d, -1);
    const auto huge = Gt(x, Splat(d, 0x1p60));
    const V inside =
        Log1p(d, IfThenElse(huge, Mul(x, Splat(d, 0x1p-4)), x), IfThenElseZero(huge, Splat(d, 4)));
    const V outside = IfThenElse(Eq(x, minus_one), Inf(d), IfThenElse(Gt(x, Zero(d)), x, NaN(d)));
    return CopySign(IfThenElse(And(Gt(x, minus_one), Lt(x, Inf(d))), inside, outside), x);
  }
};

template <size_t kVectors>
struct ErfInBundles : Functor {
  static constexpr std::string_view kName = "Erf";
  static constexpr size_t kBundle = kVectors;
  template <class D, class V>
  V operator()(D d, V x) const {
    return Erf(d, x);
  }
};

struct ErfOp : ErfInBundles<0> {
  // With AVX2, only the long polynomial of float64 gains from a bundle.
  template <typename T>
  using For = ErfInBundles<HWY_TARGET == HWY_AVX2 && sizeof(T) == 8 ? 5 : LongFunctor::kBundle>;
};

// Splits e^|x| / 2 into 2^n (1 + q), and returns q. The half is finite for some x where e^|x| is
// not.
template <class D, class V = Vec<D>>
HWY_INLINE V SplitHalfExp(D d, V x, V& n) {
  V shifted = x;
  const V r = ReduceByLn2(d, AtMost(Abs(x), Neg(ExpUnderflow(d))), shifted);
  n = Sub(shifted, ExponentShift(d, 1));
  return Expm1Reduced(d, r);
}

struct SinhOp : Functor {
  static constexpr std::string_view kName = "Sinh";
  // With g = e^a - 1, sinh(a) is (g + g / (g + 1)) / 2, which does not cancel.
  template <class D, class V>
  V operator()(D d, V x) const {
    const V one = Splat(d, 1);
    V n = x;
    const V q = SplitHalfExp(d, x, n);
    const V scale = Pow2FromShifted(d, Add(n, ExponentShift(d, 1)));
    const V grown = MulAdd(scale, q, Sub(scale, one));
    const V near = Mul(Add(grown, Div(grown, Add(grown, one))), Splat(d, 0.5));
    return CopySign(IfThenElse(Gt(Abs(x), ExpSaturation(d)), TimesPow2(d, Add(q, one), n), near),
                    x);
  }
};

struct CoshOp : Functor {
  static constexpr std::string_view kName = "Cosh";
  template <class D, class V>
  V operator()(D d, V x) const {
    V n = x;
    const V q = SplitHalfExp(d, x, n);
    const V half = TimesPow2(d, Add(q, Splat(d, 1)), n);
    return Add(half, Div(Splat(d, 0.25), half));
  }
};

// log(1 + u), or log(2a) where `a` is so large that a^2 could overflow in computing u.
template <class D, class V = Vec<D>>
HWY_INLINE V Log1pOrLogOfTwice(D d, V u, V a) {
  const auto huge = Gt(a, Splat(d, 0x1p60));
  const V result =
      Log1p(d, IfThenElse(huge, Mul(a, Splat(d, 0x1p-4)), u), IfThenElseZero(huge, Splat(d, 5)));
  return IfThenElse(Lt(a, Inf(d)), result, a);
}

struct AsinhOp : Functor {
  static constexpr std::string_view kName = "Asinh";
  template <class D, class V>
  V operator()(D d, V x) const {
    const V one = Splat(d, 1);
    const V a = Abs(x);
    const V u = MulAdd(a, Div(a, Add(one, Sqrt(MulAdd(a, a, one)))), a);
    return CopySign(Log1pOrLogOfTwice(d, u, a), x);
  }
};

struct AcoshOp : Functor {
  static constexpr std::string_view kName = "Acosh";
  template <class D, class V>
  V operator()(D d, V x) const {
    const V t = Sub(x, Splat(d, 1));
    const V u = Add(t, Sqrt(MulAdd(t, t, Add(t, t))));
    return IfThenElse(Lt(t, Zero(d)), NaN(d), Log1pOrLogOfTwice(d, u, x));
  }
};

struct AtanhOp : Functor {
  static constexpr std::string_view kName = "Atanh";
  template <class D, class V>
  V operator()(D d, V x) const {
    const V one = Splat(d, 1);
    const V a = Abs(x);
    const V inside = Mul(Log1p(d, Div(Add(a, a), Sub(one, a)), Zero(d)), Splat(d, 0.5));
    return CopySign(IfThenElse(Lt(a, one), inside, IfThenElse(Eq(a, one), Inf(d), NaN(d))), x);
  }
};

}  // namespace

constinit const ElementwiseFamily kExponentialFamily =
    kEntries<ExpOp, LogOp, Expm1Op, Log1pOp, ErfOp, TanhOp, SinhOp, CoshOp, AsinhOp, AcoshOp,
             AtanhOp>;

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
