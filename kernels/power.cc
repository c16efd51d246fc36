// Powers of floats and of integers.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/power.cc"
#include <hwy/foreach_target.h>

#include "kernels/convert-inl.h"
#include "kernels/map-inl.h"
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

struct PowOp : Functor {
  static constexpr std::string_view kName = "Pow";
  template <typename T>
  using Widest = std::conditional_t<hwy::IsFloat<T>(), double, T>;

  template <class D, class V>
  V operator()(D d, V base, V exponent) {
    if constexpr (FloatVector<V>) {
      const Rebind<double, D> wide;
      return Convert(d, Pow<TFromD<D>>(wide, Convert(wide, base), Convert(wide, exponent)));
    } else {
      // A negative power truncates to 0, unless the base is 1 or -1; then only its parity counts.
      const V one = Set(d, 1);
      const auto negative = Lt(exponent, Zero(d));
      ok &= AllFalse(d, And(negative, Eq(base, Zero(d))));
      const V power = WrappingPow(d, base, IfThenElse(negative, And(exponent, one), exponent));
      return IfThenZeroElse(And(negative, Ne(Abs(base), one)), power);
    }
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

constinit const ElementwiseFamily kPowerFamily = kEntries<PowOp, PowUnsignedOp, CopySignIfOddOp>;

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
