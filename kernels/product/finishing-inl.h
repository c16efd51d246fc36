// The last steps of a product or a convolution, while its sums are still in registers.
#if defined(LANEWISE_KERNELS_PRODUCT_FINISHING_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_PRODUCT_FINISHING_INL_H_
#undef LANEWISE_KERNELS_PRODUCT_FINISHING_INL_H_
#else
#define LANEWISE_KERNELS_PRODUCT_FINISHING_INL_H_
#endif

#include "kernels/product/product_kernels.h"
#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

// A lower bound of +0 turns -0 into +0, as Relu and Clip do.
template <class V>
HWY_INLINE V Clamped(V x, V low, V high) {
  return AtMost(IfThenElse(Le(x, low), low, x), high);
}

// Finishes and stores sums that form rows of kVectors whole vectors, with the rows `stride` apart.
// The first sum is at `column` in the bias, and at `offset` in the residual and the output.
template <size_t kVectors, class D, size_t... kSum, typename T = TFromD<D>>
HWY_INLINE void FinishVectors(D d, const Finishing& finishing, size_t column, size_t offset,
                              size_t stride, T* out, std::index_sequence<kSum...>,
                              Repeated<Vec<D>, kSum>... sums) {
  const size_t lanes = Lanes(d);
  if (const auto* bias = static_cast<const T*>(finishing.bias))
    ((sums = Add(sums, LoadU(d, bias + column + kSum % kVectors * lanes))), ...);
  if (const auto* residual = static_cast<const T*>(finishing.residual)) {
    ((sums = Add(sums,
                 LoadU(d, residual + offset + kSum / kVectors * stride + kSum % kVectors * lanes))),
     ...);
  }
  if constexpr (hwy::IsFloat<T>()) {
    if (finishing.clamps) {
      const auto low = Splat(d, finishing.low);
      const auto high = Splat(d, finishing.high);
      ((sums = Clamped(sums, low, high)), ...);
    }
  }
  (StoreU(sums, d, out + offset + kSum / kVectors * stride + kSum % kVectors * lanes), ...);
}

// Finishes and stores the first `count` lanes of one vector.
template <class D, typename T = TFromD<D>>
HWY_INLINE void FinishPart(D d, Vec<D> sum, const Finishing& finishing, size_t column,
                           size_t offset, size_t count, T* out) {
  const auto* bias = static_cast<const T*>(finishing.bias);
  const auto* residual = static_cast<const T*>(finishing.residual);
  const bool whole = count >= Lanes(d);
  if (bias != nullptr)
    sum = Add(sum, whole ? LoadU(d, bias + column) : LoadPartial(d, Zero(d), bias + column, count));
  if (residual != nullptr)
    sum = Add(sum, whole ? LoadU(d, residual + offset)
                         : LoadPartial(d, Zero(d), residual + offset, count));
  if constexpr (hwy::IsFloat<T>()) {
    if (finishing.clamps) sum = Clamped(sum, Splat(d, finishing.low), Splat(d, finishing.high));
  }
  StorePartial(sum, d, out + offset, count);
}

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_PRODUCT_FINISHING_INL_H_
