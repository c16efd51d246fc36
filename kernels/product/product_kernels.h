// The kernels of matrix products:
//
//   C = finishing(A B), or with `accumulate`, C = finishing(C + A B)
//
// A is rows x depth, B is depth x columns, and all three have one type. Strides count elements.
//
// Terms:
//   tile   the part of C that is held in registers: tile_rows x panel_width()
//   panel  packed columns of B, one tile wide
//   block  a part of an operand that is sized for a cache
//
// The caller cuts a product into blocks, packs B unless its rows hold whole vectors, and keeps C
// apart from A and B.
#ifndef LANEWISE_KERNELS_PRODUCT_PRODUCT_KERNELS_H_
#define LANEWISE_KERNELS_PRODUCT_PRODUCT_KERNELS_H_

#include <array>
#include <cstddef>

namespace lanewise {

// What is done to each finished sum, in this order, before it is stored.
struct Finishing {
  // Added first. It has an element for each column, or is null.
  const void* bias = nullptr;
  // Added next. It is laid out like the result, or is null.
  const void* residual = nullptr;
  // Whether the sum is then clamped to [low, high], which keeps NaN. Neither bound may be NaN or
  // -0.
  bool clamps = false;
  double low = 0;
  double high = 0;
};

// Depths that follow one another in a row of A, from `offset` on.
struct DepthRun {
  size_t offset;
  size_t length;
};

// A matrix to prefetch, whose rows lie too far apart for the CPU to foresee. Sizes are in bytes.
struct RowsAhead {
  const void* data;
  size_t rows;
  size_t length;
  size_t stride;
};

// A product of blocks. Each element of A B is one chain of multiply-adds in order of depth, on
// every target.
struct BlockProduct {
  size_t rows;
  size_t columns;
  size_t depth;
  const void* a;
  size_t a_row_stride;
  size_t a_depth_stride;
  // B is read in panels. Each of their rows must be readable up to a whole number of vectors.
  const void* b;
  size_t b_depth_stride;
  size_t b_panel_stride;
  // The distance in bytes from `b` to the next block of B, which is prefetched meanwhile, or 0.
  ptrdiff_t b_ahead;
  // Partial sums for the chains to continue from, or null to start at zero. Each of their rows
  // holds a whole number of vectors.
  const void* start;
  size_t start_stride;
  void* c;
  size_t c_stride;
  bool accumulate;
  Finishing finishing;
  // Null, or the runs that make up the depth, as the lines of a convolution's window do.
  const DepthRun* a_runs = nullptr;
  // Null, or what to prefetch in place of more of A and B, if those are in cache already.
  const std::array<RowsAhead, 2>* rows_ahead = nullptr;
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

// The most columns of a TinyProducts, for integers and for floats.
inline constexpr size_t kMostTinyColumns = 4;
inline constexpr size_t kMostTinyFloatColumns = 16;
inline constexpr size_t kMostTinyDepth = 32;

// `count` products of small dense matrices, with the same bits as BlockProduct gives. A step leads
// from one matrix to the next, and is 0 for one that repeats. The results follow one another.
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
  // These two are functions, since SVE's vector length is known only at run time.
  size_t (*lanes)();
  size_t (*panel_width)();
  size_t tile_rows;
  void (*pack)(const Packing& packing);
  void (*multiply)(const BlockProduct& product);
  void (*multiply_tiny)(const TinyProducts& products);
  // Writes just A B to `sums`, for an A of one row and a B that is stored by rows, in no panels. B
  // has a vector of columns or more, and is read in the order it is stored in. Null except for
  // float32 on targets with FMA.
  void (*multiply_row)(const BlockProduct& product, void* sums) = nullptr;
  // `multiply` for a B of 16-bit floats, which these widen as they load it. They suit few rows.
  // Null except for float32 on targets with FMA.
  void (*multiply_by_float16)(const BlockProduct& product) = nullptr;
  void (*multiply_by_bfloat16)(const BlockProduct& product) = nullptr;
  // `multiply` takes up to this many last columns at less than the cost of a whole vector.
  size_t widest_margin = 0;

  // Finishes sums that another kernel has stored, as a product of depth 0.
  void FinishInPlace(void* c, size_t rows, size_t columns, size_t stride,
                     const Finishing& finishing) const {
    multiply({.rows = rows,
              .columns = columns,
              .a = c,
              .b = c,
              .c = c,
              .c_stride = stride,
              .accumulate = true,
              .finishing = finishing});
  }
};

}  // namespace lanewise

#endif  // LANEWISE_KERNELS_PRODUCT_PRODUCT_KERNELS_H_
