// The kernels of matrix products. Strides count elements.
#ifndef LANEWISE_KERNELS_PRODUCT_PRODUCT_KERNELS_H_
#define LANEWISE_KERNELS_PRODUCT_PRODUCT_KERNELS_H_

#include <cstddef>

namespace lanewise {

// What is done to each finished sum, in this order, before it is stored.
struct Finishing {
  // One for each column, or null.
  const void* bias = nullptr;
  // Laid out like the result, or null.
  const void* residual = nullptr;
  // Keeps NaN. Neither bound may be NaN or -0.
  bool clamps = false;
  double low = 0;
  double high = 0;
};

// C = A B or C += A B, for a block that fits the caches. Each element of A B is one chain of
// multiply-adds in order of depth, on every target.
struct BlockProduct {
  size_t rows;
  size_t columns;
  size_t depth;
  const void* a;
  size_t a_row_stride;
  size_t a_depth_stride;
  // In panels of panel_width() columns. Each row must be readable up to a whole number of vectors.
  const void* b;
  size_t b_depth_stride;
  size_t b_panel_stride;
  // How many bytes from `b` the block after this one lies, which is fetched meanwhile. 0 for none.
  ptrdiff_t b_ahead;
  // Where the chains start, or null for zero. Each row holds a whole number of vectors.
  const void* start;
  size_t start_stride;
  void* c;
  size_t c_stride;
  bool accumulate;
  Finishing finishing;
};

// Copies `depth` rows of B into panels, and pads each row with zeros to a whole number of vectors.
struct Packing {
  size_t depth;
  size_t columns;
  const void* b;
  size_t b_depth_stride;
  size_t b_column_stride;
  void* packed;
  size_t packed_depth_stride;
  size_t packed_panel_stride;
};

// The most columns of a TinyProducts.
inline constexpr size_t kMostTinyColumns = 4;

// Dense matrices, one after another. A step of 0 repeats one. The sums are BlockProduct's.
struct TinyProducts {
  size_t count;
  size_t rows;
  size_t columns;
  size_t depth;
  const void* a;
  size_t a_step;
  const void* b;
  size_t b_step;
  void* c;
};

struct MatMulKernel {
  // Functions, since SVE's vector length is known only at run time.
  size_t (*lanes)();
  size_t (*panel_width)();
  size_t tile_rows;
  void (*pack)(const Packing& packing);
  void (*multiply)(const BlockProduct& product);
  void (*multiply_tiny)(const TinyProducts& products);
};

}  // namespace lanewise

#endif  // LANEWISE_KERNELS_PRODUCT_PRODUCT_KERNELS_H_
