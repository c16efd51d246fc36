// Conversion between any two lane types, lane for lane.
#if defined(LANEWISE_KERNELS_ELEMENTWISE_CONVERT_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_ELEMENTWISE_CONVERT_INL_H_
#undef LANEWISE_KERNELS_ELEMENTWISE_CONVERT_INL_H_
#else
#define LANEWISE_KERNELS_ELEMENTWISE_CONVERT_INL_H_
#endif

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

template <class D, class V>
HWY_INLINE Vec<D> Convert(D d, V v);

template <class D, class V>
HWY_INLINE Vec<D> WrapInteger(D d, V v) {
  using From = TFromV<V>;
  using To = TFromD<D>;
  if constexpr (sizeof(To) == sizeof(From)) {
    return BitCast(d, v);
  } else if constexpr (sizeof(To) < sizeof(From)) {
    const Rebind<hwy::MakeUnsigned<From>, D> d_from;
    return BitCast(d, TruncateTo(RebindToUnsigned<D>(), BitCast(d_from, v)));
  } else {
    using Wide =
        std::conditional_t<hwy::IsSigned<From>(), hwy::MakeSigned<To>, hwy::MakeUnsigned<To>>;
    return BitCast(d, PromoteTo(Rebind<Wide, D>(), v));
  }
}

template <class D, class V>
HWY_INLINE Vec<D> SaturateToInteger(D d, V v) {
  using From = TFromV<V>;
  using To = TFromD<D>;
  const Rebind<From, D> d_from;
  if constexpr (sizeof(To) > sizeof(From)) {
    return Convert(d, PromoteTo(Rebind<double, D>(), v));
  } else if constexpr (sizeof(To) == sizeof(From)) {
    return ConvertTo(d, IfThenZeroElse(IsNaN(v), v));
  } else {
    const V clamped = Min(Max(IfThenZeroElse(IsNaN(v), v), Splat(d_from, hwy::LimitsMin<To>())),
                          Splat(d_from, hwy::LimitsMax<To>()));
    if constexpr (sizeof(To) == 4) {
      return DemoteInRangeTo(d, clamped);
    } else if constexpr (sizeof(From) == 4) {
      return WrapInteger(d, ConvertInRangeTo(Rebind<int32_t, D>(), clamped));
    } else {
      return WrapInteger(d, DemoteInRangeTo(Rebind<int32_t, D>(), clamped));
    }
  }
}

// To a float: rounds once, ties to even. Integer to integer: wraps. Float to integer: truncates and
// saturates, and NaN gives 0.
template <class D, class V>
HWY_INLINE Vec<D> Convert(D d, V v) {
  using From = TFromV<V>;
  using To = TFromD<D>;
  if constexpr (std::is_same_v<From, To>) {
    return v;
  } else if constexpr (!hwy::IsFloat<To>() && hwy::IsFloat<From>()) {
    return SaturateToInteger(d, v);
  } else if constexpr (!hwy::IsFloat<To>()) {
    return WrapInteger(d, v);
  } else if constexpr (sizeof(From) < 4) {
    return Convert(d, WrapInteger(Rebind<int32_t, D>(), v));
  } else if constexpr (sizeof(From) == sizeof(To)) {
    return ConvertTo(d, v);
  } else if constexpr (sizeof(From) < sizeof(To)) {
    return PromoteTo(d, v);
  } else {
    return DemoteTo(d, v);
  }
}

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_ELEMENTWISE_CONVERT_INL_H_
