// Describes a matrix product, and chooses its kernel.
//
//   C = epilogue(A B), or with `accumulate`, C = epilogue(C + A B)
//
// A is rows x depth, B is depth x columns, and C is rows x columns. Strides count elements.
//
// Terms:
//   compute type  what sums are held in: float32 for the 16-bit floats, else the type itself
//   tile          the part of C that the kernel holds in registers
//   block         a part of an operand that is sized for a cache
//   panel         packed columns of B, one tile wide
#ifndef LANEWISE_DISPATCH_PRODUCT_PRODUCT_H_
#define LANEWISE_DISPATCH_PRODUCT_PRODUCT_H_

#include <algorithm>

#include "dispatch/device.h"
#include "dispatch/product/epilogue.h"
#include "kernels/product/scaled_kernels.h"

namespace lanewise {

// The type of a B that is packed for a scaled product, and of an A that ScaleRows has converted.
inline constexpr ElementType kScaledType = ElementType::kInt16;

// The types that A, B and C are stored in. float16, bfloat16 and float32 mix freely, also with
// kScaledType. float64 and the integers of 32 bits or more serve only as the type of all three.
struct ProductTypes {
  ProductTypes() = default;
  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr ProductTypes(ElementType all) : a(all), b(all), c(all) {}
  constexpr ProductTypes(ElementType a_type, ElementType b_type, ElementType c_type)
      : a(a_type), b(b_type), c(c_type) {}
  bool operator==(const ProductTypes&) const = default;

  ElementType a = ElementType::kUndefined;
  ElementType b = ElementType::kUndefined;
  ElementType c = ElementType::kUndefined;
};

struct Matrix {
  const void* data = nullptr;
  size_t row_stride = 0;
  size_t column_stride = 1;
  // For B only: `data` was packed as packing.h describes, so it has no strides.
  bool packed = false;

  // The matrix that starts at this row and column of an unpacked one.
  Matrix From(size_t row, size_t column, ElementType type) const {
    return {AddBytes(data, (row * row_stride + column * column_stride) * ElementSize(type)),
            row_stride, column_stride};
  }
};

struct Product {
  ProductTypes types;
  size_t rows;
  size_t depth;
  size_t columns;
  Matrix a;
  Matrix b;
  // Stored by rows, which are `c_stride` apart. It may overlap neither A, B nor the residual.
  void* c;
  size_t c_stride;
  bool accumulate = false;
  Epilogue epilogue{};
  // Says that a packed B is expected in the caches, where prefetching would only slow a few rows.
  bool b_is_cached = false;
  // Null, or the runs that make up a row of A, none of which crosses a multiple of BlockDepth. A
  // must then be in the compute type, and B packed but not scaled.
  const DepthRun* a_runs = nullptr;
};

// A kernel, with the types that it reads and writes. The drivers convert an operand that is stored
// in another type, and take the tile's shape from here.
struct ProductKernel {
  const MatMulKernel& functions;
  ProductTypes types;
  // Set for a scaled product, which uses these in place of `functions`.
  const ScaledKernels* scaled = nullptr;

  size_t tile_rows() const { return scaled ? scaled->tile_rows : functions.tile_rows; }
  size_t panel_width() const { return scaled ? scaled->panel_width : functions.panel_width(); }
};

// The one place that maps the operands' types and the device's CPU to a kernel. Throws Error if
// there is none.
ProductKernel ChooseProductKernel(const Device& device, ProductTypes types);

// The depths that are summed together, as one chain or as one exact sum. That fixes the order of
// additions, so it follows from the whole depth alone.
inline size_t BlockDepth(size_t depth) {
  constexpr size_t kLongest = kMostScaledDepth;
  return depth <= kLongest ? std::max<size_t>(depth, 1)
                           : RoundUp(DivideUp(depth, DivideUp(depth, kLongest)), 16);
}

// Whether the device computes a product with such a B as a scaled product, given a packed B. The
// number of rows plays no part, so that a row has the same bits in any batch.
bool ScalesProduct(const Device& device, ElementType type, size_t depth, size_t columns);

// An estimate in the units of Device::ParallelFor, for a result of `type`.
size_t ProductWork(ElementType type, size_t rows, size_t depth, size_t columns);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_PRODUCT_PRODUCT_H_
