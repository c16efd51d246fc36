// The kernel for AffineRows, which chain_kernel.h describes.
#if defined(LANEWISE_KERNELS_ELEMENTWISE_AFFINE_ROWS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_ELEMENTWISE_AFFINE_ROWS_INL_H_
#undef LANEWISE_KERNELS_ELEMENTWISE_AFFINE_ROWS_INL_H_
#else
#define LANEWISE_KERNELS_ELEMENTWISE_AFFINE_ROWS_INL_H_
#endif

#include "kernels/elementwise/chain_kernel.h"
#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

inline void RunAffineRows(const AffineRows& given) {
  // A copy cannot alias what is stored.
  const AffineRows p = given;
  const CappedTag<float, AffineRows::kLeastColumns> d;
  const size_t lanes = Lanes(d);
  const size_t last = p.columns - lanes;
  float* y = p.y;
  for (size_t matrix = 0; matrix < p.matrices; ++matrix) {
    for (size_t row = 0; row < p.rows; ++row, y += p.columns) {
      const float* x = p.x.At(matrix, row);
      const auto subtrahend = Set(d, *p.terms[0].At(matrix, row));
      const auto factor = Set(d, *p.terms[1].At(matrix, row));
      const auto addend = Set(d, *p.terms[2].At(matrix, row));
      const auto at = [&](size_t i) LANEWISE_INLINE_LAMBDA {
        return Add(Mul(Sub(LoadU(d, x + i), subtrahend), factor), addend);
      };
      // The last vector may overlap the others, so it is read before they are overwritten.
      const auto end = at(last);
      size_t i = 0;
      for (; i + lanes < last; i += 2 * lanes) {
        const auto first = at(i);
        const auto second = at(i + lanes);
        StoreU(first, d, y + i);
        StoreU(second, d, y + i + lanes);
      }
      if (i < last) StoreU(at(i), d, y + i);
      StoreU(end, d, y + last);
    }
  }
}

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_ELEMENTWISE_AFFINE_ROWS_INL_H_
