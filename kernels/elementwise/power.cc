// Powers of floats and of integers.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise/power.cc"
#include "kernels/foreach_target_but_sse4.h"

#include "kernels/elementwise/convert-inl.h"
#include "kernels/elementwise/map-inl.h"
#include "kernels/math/pow-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {
namespace {

// Squares and multiplies, wrapping. The exponent is read as unsigned.
template <class D, class V = Vec<D>>
HWY_INLINE V WrappingPow(D d, V base, V exponent) {
  const RebindToUnsigned<D> du;
  const auto one = Set(du, 1);
  auto result = one;
  auto square = BitCast(du, base);
  for (auto bits = BitCast(du, exponent); !AllTrue(du, Eq(bits, Zero(du)));
       bits = ShiftRight<1>(bits)) {
    result = IfThenElse(TestBit(bits, one), Mul(result, square), result);
    square = Mul(square, square);
  }
  return BitCast(d, result);
}

struct FloatPowOp : RareLanesFunctor {
  static constexpr std::string_view kName = "Pow";
  static constexpr size_t kBundle = kHasAvx512 ? 6 : HWY_TARGET == HWY_AVX2 ? 4 : 0;
  template <typename T>
  using Widest = double;

  template <class D, class V>
  auto IsUsual(D d, V base, V exponent) const {
    return And(IsPositiveAndNormal(d, base), Lt(Abs(exponent), Inf(d)));
  }
  template <class D, class V>
  V operator()(D d, V base, V exponent) const {
    if constexpr (kIsFloat32<D>) {
      const Rebind<double, D> wide;
      return Convert(d, PowOfUsual<float>(wide, Convert(wide, base), Convert(wide, exponent)));
    } else {
      return PowOfUsual<double>(d, base, exponent);
    }
  }
  template <class D, class V>
  V Anything(D d, V base, V exponent) const {
    const Rebind<double, D> wide;
    return Convert(d, PowOfAnything<TFromD<D>>(wide, Convert(wide, base), Convert(wide, exponent)));
  }
};

// Pairs of float32 take half the time of float64, which is left for the rare lanes.
struct PairedPowOp : RareLanesFunctor {
  // Unused on the targets without FMA.
  [[maybe_unused]] static constexpr std::string_view kName = "Pow";
  [[maybe_unused]] static constexpr size_t kBundle = kHasAvx512 ? 6 : 0;

  template <class D, class V>
  auto IsUsual(D d, V base, V exponent) const {
    return SuitsPairs(d, base, exponent);
  }
  template <class D, class V>
  V operator()(D d, V base, V exponent) const {
    return PowInPairs(d, base, exponent);
  }
  template <class D, class V>
  V Anything(D d, V base, V exponent) const {
    const auto usual = IsUsual(d, base, exponent);
    const V quick = PowInPairs(d, base, exponent);
    if (AllTrue(d, usual)) return quick;
    const Half<D> half;
    const auto slowly = [&](auto x, auto y)
                            LANEWISE_INLINE_LAMBDA { return FloatPowOp().Anything(half, x, y); };
    return IfThenElse(usual, quick,
                      Combine(d, slowly(UpperHalf(half, base), UpperHalf(half, exponent)),
                              slowly(LowerHalf(half, base), LowerHalf(half, exponent))));
  }
};

struct IntegerPowOp : Functor {
  static constexpr std::string_view kName = "Pow";
  // A negative power truncates to 0, unless the base is 1 or -1; then only its parity counts.
  template <class D, class V>
  V operator()(D d, V base, V exponent) {
    const V one = Set(d, 1);
    const auto negative = Lt(exponent, Zero(d));
    ok &= AllFalse(d, And(negative, Eq(base, Zero(d))));
    const V power = WrappingPow(d, base, IfThenElse(negative, And(exponent, one), exponent));
    return IfThenZeroElse(And(negative, Ne(Abs(base), one)), power);
  }
};

struct PowOp : IntegerPowOp {
  template <typename T>
  using For = std::conditional_t<std::is_same_v<T, float> && HWY_NATIVE_FMA, PairedPowOp,
                                 std::conditional_t<hwy::IsFloat<T>(), FloatPowOp, IntegerPowOp>>;
};

struct PowThreeOp : Functor {
  static constexpr std::string_view kName = "PowThree";
  template <class D, class V>
  V operator()(D, V x) const {
    return Mul(Mul(x, x), x);
  }
};

struct PowHalfOp : Functor {
  static constexpr std::string_view kName = "PowHalf";
  // Unlike the square root, x^0.5 takes -0 to +0 and -infinity to infinity.
  template <class D, class V>
  V operator()(D d, V x) const {
    return Abs(IfThenElse(Eq(x, Neg(Inf(d))), x, Sqrt(x)));
  }
};

struct PowUnsignedOp : Functor {
  static constexpr std::string_view kName = "PowUnsigned";
  template <class D, class V>
  V operator()(D d, V base, V exponent) const {
    return WrappingPow(d, base, exponent);
  }
};

struct CopySignIfOddOp : Functor {
  static constexpr std::string_view kName = "CopySignIfOdd";
  template <class D, class V>
  V operator()(D, V power, V base, V exponent) const {
    return Or(power, And(base, ShiftLeft<63>(exponent)));
  }
};

}  // namespace

constinit const ElementwiseFamily kPowerFamily =
    kEntries<PowOp, PowThreeOp, PowHalfOp, PowUnsignedOp, CopySignIfOddOp>;

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
