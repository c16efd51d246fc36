// The functors of Sigmoid and Tanh, which their own kernels and the chain kernel share.
#if defined(LANEWISE_KERNELS_ELEMENTWISE_GATES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_ELEMENTWISE_GATES_INL_H_
#undef LANEWISE_KERNELS_ELEMENTWISE_GATES_INL_H_
#else
#define LANEWISE_KERNELS_ELEMENTWISE_GATES_INL_H_
#endif

#include "kernels/elementwise/map-inl.h"
#include "kernels/math/sigmoid-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

struct SigmoidOp : LeanFunctor {
  static constexpr std::string_view kName = "Sigmoid";
  static constexpr bool kConvertsFloat16 = true;
  static constexpr size_t kBundle = kHasAvx512 ? 8 : LeanFunctor::kBundle;
  // Logits that a mask or a confident model has driven far down are common.
  static constexpr bool kUnrollsAnything = true;
  template <class D, class V>
  HWY_INLINE auto IsUsual(D d, V x) const {
    return Ge(x, SigmoidUnderflow(d));
  }
  template <class D, class V>
  HWY_INLINE V operator()(D d, V x) const {
    return SigmoidBounded(d, x);
  }
  template <class D, class V>
  HWY_INLINE V Anything(D d, V x) const {
    return Sigmoid(d, x);
  }
};

struct TanhOp : LongFunctor {
  static constexpr std::string_view kName = "Tanh";
  static constexpr bool kConvertsFloat16 = true;
  static constexpr size_t kBundle = kHasAvx512 ? 6 : LeanFunctor::kBundle;
  template <class D, class V>
  HWY_INLINE V operator()(D d, V x) const {
    return Tanh(d, x);
  }
};

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_ELEMENTWISE_GATES_INL_H_
