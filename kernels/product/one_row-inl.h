// The product of one row and an unpacked B, which is read in the order that it is stored in.
#if defined(LANEWISE_KERNELS_PRODUCT_ONE_ROW_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_PRODUCT_ONE_ROW_INL_H_
#undef LANEWISE_KERNELS_PRODUCT_ONE_ROW_INL_H_
#else
#define LANEWISE_KERNELS_PRODUCT_ONE_ROW_INL_H_
#endif

#include <cstring>
#include <utility>

#include "kernels/product/product_kernels.h"
#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

// Adds the rows of B from `k` on, one for each index, times their elements of A. `last` has the
// sums of the last vector of columns, which may overlap the one before.
template <typename T, size_t... kRow>
HWY_INLINE void AddRowsOfB(const BlockProduct& p, size_t k, T* sums, Vec<ScalableTag<T>>& last,
                           std::index_sequence<kRow...>) {
  const ScalableTag<T> d;
  const size_t end = p.columns - Lanes(d);
  const size_t stride = p.b_depth_stride;
  const T* b = static_cast<const T*>(p.b) + k * stride;
  [&](Repeated<Vec<ScalableTag<T>>, kRow>... a) LANEWISE_INLINE_LAMBDA {
    for (size_t i = 0; i < end; i += Lanes(d)) {
      auto sum = LoadU(d, sums + i);
      ((sum = MulAdd(a, LoadU(d, b + kRow * stride + i), sum)), ...);
      StoreU(sum, d, sums + i);
    }
    ((last = MulAdd(a, LoadU(d, b + kRow * stride + end), last)), ...);
  }(Set(d, static_cast<const T*>(p.a)[(k + kRow) * p.a_depth_stride])...);
}

template <typename T>
void MultiplyRow(const BlockProduct& p, void* results) {
  constexpr size_t kBand = 4;
  const ScalableTag<T> d;
  auto* sums = static_cast<T*>(results);
  std::memset(sums, 0, p.columns * sizeof(T));
  auto last = Zero(d);
  size_t k = 0;
  for (; k + kBand <= p.depth; k += kBand)
    AddRowsOfB(p, k, sums, last, std::make_index_sequence<kBand>());
  for (; k < p.depth; ++k) AddRowsOfB(p, k, sums, last, std::make_index_sequence<1>());
  StoreU(last, d, sums + p.columns - Lanes(d));
}

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_PRODUCT_ONE_ROW_INL_H_
