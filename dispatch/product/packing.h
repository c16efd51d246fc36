// Packs a B that many products will read, so that they need not each do so.
//
//   packed[p][k][j] = B[k][p * width + j], in the compute type
//
// p counts panels, and `width` is the kernel's panel width, or less if all of B is narrower. The
// result suits only a device of the same ISA. `type` is always the type that B is stored in.
#ifndef LANEWISE_DISPATCH_PRODUCT_PACKING_H_
#define LANEWISE_DISPATCH_PRODUCT_PACKING_H_

#include <algorithm>

#include "dispatch/product/product.h"

namespace lanewise {

// The width of the panels of a B with so many columns.
inline size_t PackedWidth(size_t lanes, size_t panel_width, size_t columns) {
  return columns >= panel_width ? panel_width : RoundUp(columns, lanes);
}

// How many elements of the compute type PackMatrix writes.
size_t PackedSize(const Device& device, ElementType type, size_t depth, size_t columns);

// Runs on the calling thread.
void PackMatrix(const Device& device, ElementType type, const Matrix& b, size_t depth,
                size_t columns, void* packed);

// An estimate for PackMatrix, in the units of Device::ParallelFor. It allows for scattered reads
// and for fresh pages.
constexpr size_t PackingWork(size_t depth, size_t columns) {
  return 20 * (depth + 4) * std::max<size_t>(columns, 16);
}

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_PRODUCT_PACKING_H_
