// Copies a block of B into the panels that the tiles of a product read.
#if defined(LANEWISE_KERNELS_PRODUCT_PACKING_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_PRODUCT_PACKING_INL_H_
#undef LANEWISE_KERNELS_PRODUCT_PACKING_INL_H_
#else
#define LANEWISE_KERNELS_PRODUCT_PACKING_INL_H_
#endif

#include "kernels/product/product_kernels.h"
#include "kernels/table_parts-inl.h"
#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

template <typename T, size_t kPanelVectors>
void PackBlock(const Packing& packing) {
  const ScalableTag<T> d;
  const auto [depth, columns, b, depth_stride, column_stride, packed, to_stride, panel_stride] =
      packing;
  const size_t width = kPanelVectors * Lanes(d);
  // A B that is stored by rows is taken in bands across all panels, to read it in long runs.
  const size_t band = column_stride == 1 ? 8 : depth;
  for (size_t top = 0; top < depth; top += band) {
    const size_t rows = HWY_MIN(band, depth - top);
    T* panel = static_cast<T*>(packed) + top * to_stride;
    for (size_t first = 0; first < columns; first += width, panel += panel_stride) {
      const T* from = static_cast<const T*>(b) + top * depth_stride + first * column_stride;
      const size_t count = HWY_MIN(width, columns - first);
      const size_t whole = count - count % Lanes(d);
      for (size_t k = 0; k < rows && column_stride == 1; ++k) {
        for (size_t i = 0; i < whole; i += Lanes(d))
          StoreU(LoadU(d, from + k * depth_stride + i), d, panel + k * to_stride + i);
        if (whole != count)
          StoreU(LoadPartial(d, Zero(d), from + k * depth_stride + whole, count - whole), d,
                 panel + k * to_stride + whole);
      }
      if (column_stride == 1) continue;
      for (size_t k = 0; k < rows && whole != count; ++k)
        StoreU(Zero(d), d, panel + k * to_stride + whole);
      if (depth_stride == 1) {
        kTransposeKernels[sizeof(T)]({from, count, rows, column_stride}, panel, to_stride);
        continue;
      }
      for (size_t k = 0; k < rows; ++k) {
        for (size_t i = 0; i < count; ++i)
          panel[k * to_stride + i] = from[k * depth_stride + i * column_stride];
      }
    }
  }
}

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_PRODUCT_PACKING_INL_H_
