// The steps that every Cast is made of.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise/cast.cc"
#include <hwy/foreach_target.h>

#include "kernels/elementwise/convert-inl.h"
#include "kernels/elementwise/map-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {
namespace {

template <typename To>
struct ConvertOp : Functor {
  template <class D, class V>
  auto operator()(D, V v) const {
    return Convert(Rebind<To, D>(), v);
  }
};

// Before AVX-512, x86 cannot convert 64-bit integers to floats. Below 2^51, an addition does it
// exactly.
template <typename To>
struct FromInt64Op : RareLanesFunctor {
  template <class D, class V>
  auto IsUsual(D d, V v) const {
    const V lifted = hwy::IsSigned<TFromD<D>>() ? Add(v, Set(d, int64_t{1} << 50)) : v;
    return Eq(AndNot(Set(d, (int64_t{1} << 51) - 1), lifted), Zero(d));
  }
  template <class D, class V>
  auto operator()(D d, V v) const {
    const Rebind<double, D> df;
    const auto shift = Set(df, 0x1.8p52);
    return Convert(Rebind<To, D>(), Sub(BitCast(df, Add(v, BitCast(d, shift))), shift));
  }
  template <class D, class V>
  auto Anything(D, V v) const {
    return Convert(Rebind<To, D>(), v);
  }
};

// On x86, saturating and turning NaN into 0 take longer than the conversion. Few floats need them.
template <typename To>
struct TruncateFloatOp : RareLanesFunctor {
  // A mask is full of -infinity. Before AVX-512, the conversion to int64 is too long to unroll.
  static constexpr bool kUnrollsAnything = kHasAvx512 || sizeof(To) == 4;

  template <class D, class V>
  auto IsUsual(D d, V v) const {
    return Lt(Abs(v), Set(d, 0x1p31f));
  }
  template <class D, class V>
  auto operator()(D, V v) const {
    return Convert(Rebind<To, D>(), ConvertInRangeTo(Rebind<int32_t, D>(), v));
  }
  template <class D, class V>
  auto Anything(D, V v) const {
    return Convert(Rebind<To, D>(), v);
  }
};

struct ToBoolOp : Functor {
  // Not Ne, which is false for NaN on some targets.
  template <class D, class V>
  auto operator()(D d, V v) const {
    return BoolsFromMask(d, Not(Eq(v, Zero(d))));
  }
};

// Without F16C, Highway's conversions know neither infinity nor NaN.
constexpr bool kHasFloat16Conversion = !HWY_ARCH_X86 || HWY_TARGET <= HWY_AVX2;

struct FromFloat16Op : Functor {
  template <class D, class V>
  auto operator()(D, V bits) const {
    const Rebind<float, D> df;
    if constexpr (kHasFloat16Conversion) {
      return PromoteTo(df, BitCast(Rebind<hwy::float16_t, D>(), bits));
    } else {
      const Rebind<int32_t, D> di;
      const auto wide = PromoteTo(di, bits);
      const auto magnitude = And(wide, Set(di, 0x7FFF));
      // Infinity and NaN take the change of bias twice, which fills their exponent.
      const auto rebias = Set(di, (127 - 15) << 23);
      const auto again = IfThenElseZero(Gt(magnitude, Set(di, 0x7BFF)), rebias);
      const auto normal = BitCast(df, Add(Add(ShiftLeft<13>(magnitude), rebias), again));
      const auto subnormal = Mul(ConvertTo(df, magnitude), Set(df, 0x1p-24f));
      const auto is_subnormal = RebindMask(df, Lt(magnitude, Set(di, 0x400)));
      return CopySignToAbs(IfThenElse(is_subnormal, subnormal, normal),
                           BitCast(df, ShiftLeft<16>(wide)));
    }
  }
};

struct ToFloat16Op : Functor {
  template <class D, class V>
  auto operator()(D d, V v) const {
    const Rebind<uint16_t, D> d16;
    if constexpr (kHasFloat16Conversion) {
      return BitCast(d16, DemoteTo(Rebind<hwy::float16_t, D>(), v));
    } else {
      const RebindToSigned<D> di;
      const V a = Min(Abs(v), Set(d, 65536.0f));
      const auto bits = BitCast(di, a);
      const auto tie_to_even = And(ShiftRight<13>(bits), Set(di, 1));
      const auto normal =
          ShiftRight<13>(Add(Add(bits, Set(di, 0xFFF - ((127 - 15) << 23))), tie_to_even));
      // The floats from 0.5 up are spaced like float16's subnormals, so the addition rounds.
      const auto subnormal = Sub(BitCast(di, Add(a, Set(d, 0.5f))), BitCast(di, Set(d, 0.5f)));
      auto result = IfThenElse(RebindMask(di, Lt(a, Set(d, 0x1p-14f))), subnormal, normal);
      result = IfThenElse(RebindMask(di, IsNaN(v)), Set(di, 0x7E00), result);
      return Convert(d16, Or(result, And(ShiftRight<16>(BitCast(di, v)), Set(di, 0x8000))));
    }
  }
};

struct FromBFloat16Op : Functor {
  template <class D, class V>
  auto operator()(D, V bits) const {
    return BitCast(Rebind<float, D>(), ShiftLeft<16>(PromoteTo(Rebind<uint32_t, D>(), bits)));
  }
};

// Rounds with integer arithmetic, since the instructions for bfloat16 flush subnormals on some
// CPUs.
struct ToBFloat16Op : Functor {
  template <class D, class V>
  auto operator()(D, V v) const {
    const RebindToUnsigned<D> du;
    const auto bits = BitCast(du, v);
    const auto tie_to_even = And(ShiftRight<16>(bits), Set(du, 1));
    const auto rounded = Add(Add(bits, Set(du, 0x7FFF)), tie_to_even);
    const auto quiet_nan = Or(bits, Set(du, 0x400000));
    const auto result = IfThenElse(RebindMask(du, IsNaN(v)), quiet_nan, rounded);
    return TruncateTo(Rebind<uint16_t, D>(), ShiftRight<16>(result));
  }
};

// Rounds to odd; see CastKernels::to_float32_odd.
struct ToFloat32OddOp : Functor {
  template <typename T>
  using Widest = double;

  template <class D, class V>
  auto operator()(D d, V v) const {
    const Rebind<double, D> df;
    const RebindToUnsigned<decltype(df)> du;
    if constexpr (!FloatVector<V> && sizeof(TFromD<D>) == 8) {
      // Beyond 2^53, fold the bits that float64 would round away into one that it keeps.
      const auto huge = Ge(Abs(Convert(df, v)), Set(df, 0x1p53));
      v = IfThenElse(RebindMask(d, huge), Sticky(d, v, 11), v);
    }
    const auto wide = Convert(df, v);
    // float32 subnormals keep fewer bits than 24, so fold at 13: two more than float16 has.
    const auto odd = BitCast(df, Sticky(du, BitCast(du, wide), 40));
    return DemoteTo(Rebind<float, D>(), odd);
  }

  // Clears the low `bits` bits, and sets the next if any of them was set.
  template <class D, class V>
  static V Sticky(D d, V v, int bits) {
    const V low = Set(d, (TFromD<D>{1} << bits) - 1);
    return AndNot(low, Or(v, Add(And(v, low), low)));
  }
};

template <typename From, typename To>
consteval ElementwiseFn DirectCast() {
  if constexpr (HWY_ARCH_X86 && !kHasAvx512 && sizeof(From) == 8 && !hwy::IsFloat<From>() &&
                hwy::IsFloat<To>()) {
    return Map<FromInt64Op<To>, 4, To, From>;
  } else if constexpr (HWY_ARCH_X86 && std::is_same_v<From, float> &&
                       (std::is_same_v<To, int32_t> || std::is_same_v<To, int64_t>)) {
    return Map<TruncateFloatOp<To>, 4, To, From>;
  } else if constexpr (hwy::IsFloat<From>() || hwy::IsFloat<To>()) {
    return Map<ConvertOp<To>, 2, To, From>;
  } else {
    // Only widening looks at a sign, and only at the source's.
    using Source = std::conditional_t<(sizeof(To) > sizeof(From)), From, Wrapping<From>>;
    return Map<ConvertOp<Wrapping<To>>, 2, Wrapping<To>, Source>;
  }
}

consteval CastKernels MakeCastKernels() {
  using enum ElementType;
  CastKernels kernels{};
  ForEachLaneType([&]<typename From>() {
    constexpr size_t kFrom = TypeIndex(ElementTypeOf<From>());
    ForEachLaneType([&]<typename To>() {
      if constexpr (!std::is_same_v<Wrapping<From>, Wrapping<To>>) {
        kernels.direct[kFrom][TypeIndex(ElementTypeOf<To>())] = DirectCast<From, To>();
      }
    });
    kernels.direct[kFrom][TypeIndex(kBool)] = Map<ToBoolOp, 2, uint8_t, Wrapping<From>>;
    if constexpr (sizeof(From) >= 4 && !std::is_same_v<From, float>) {
      kernels.to_float32_odd[kFrom] = Map<ToFloat32OddOp, 1, float, From>;
    }
  });
  constexpr size_t kFloat = TypeIndex(kFloat32);
  kernels.direct[TypeIndex(kFloat16)][kFloat] = Map<FromFloat16Op, 4, float, uint16_t>;
  kernels.direct[TypeIndex(kBFloat16)][kFloat] = Map<FromBFloat16Op, 4, float, uint16_t>;
  kernels.direct[kFloat][TypeIndex(kFloat16)] = Map<ToFloat16Op, 4, uint16_t, float>;
  kernels.direct[kFloat][TypeIndex(kBFloat16)] = Map<ToBFloat16Op, 2, uint16_t, float>;
  return kernels;
}

}  // namespace

constinit const CastKernels kCastKernels = MakeCastKernels();

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
