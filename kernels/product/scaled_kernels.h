// The kernels of scaled products, which multiply float32 matrices in int16:
//
//   C[i][j] = finishing(float(the sum over k of a[i][k] b[k][j]) * b_scale[j] * a_scale[i])
//
// With `accumulate`, the old C[i][j] is added before the finishing. A call covers one block of at
// most kMostScaledDepth depths. Each row of A and each column of B is scaled to a fixed Euclidean
// norm and rounded, which gives `a` and `b`.
//
// No sum overflows. Rounding 512 elements adds at most sqrt(512) / 2 to a norm, and by the
// Cauchy-Schwarz inequality a sum is at most the product of the two norms. Sums are therefore
// exact, so neither the tile's shape nor the instructions change a bit of the result.
//
// product_kernels.h defines the terms.
#ifndef LANEWISE_KERNELS_PRODUCT_SCALED_KERNELS_H_
#define LANEWISE_KERNELS_PRODUCT_SCALED_KERNELS_H_

#include <cstddef>
#include <cstdint>

#include "kernels/line/axis_kernels.h"
#include "kernels/product/product_kernels.h"

namespace lanewise {

inline constexpr size_t kMostScaledDepth = 512;
// B is padded with zeros to a multiple of the first, and rows of A to a multiple of the second.
inline constexpr size_t kScaledDepthUnit = 8;
inline constexpr size_t kScaledRowUnit = 32;

// A row's norm fits in int16, so its conversion need not look for its largest element. A column
// gets the larger norm, or less where its largest element would exceed kScaledRowNorm.
inline constexpr float kScaledRowNorm = 32750;
inline constexpr float kScaledColumnNorm = 65500;
// 12 covers the rounding of the elements, and 2 the error in a norm that is computed in float32.
static_assert((kScaledRowNorm + 12.0 + 2) * (kScaledColumnNorm + 12.0 + 2) < 0x1p31);

// One block of depths of A, as the tiles read it.
struct ScaledRows {
  int16_t* values;
  // The first row's scale. It is NaN for a row that holds NaN or infinity.
  float* scale;
  // From one row to the next, for both: an even number of int16 elements.
  size_t stride;

  float& scale_of(size_t row) const { return scale[row * (stride / 2)]; }
  ScaledRows From(size_t row) const { return {values + row * stride, &scale_of(row), stride}; }
};

struct ScaledBlock {
  size_t rows;
  size_t columns;
  // A multiple of kScaledDepthUnit, and not 0.
  size_t depth;
  ScaledRows a;
  // If it has data, `a` is written first, as the conversion of this float32 matrix. That is done a
  // few rows at a time, while the next ones are prefetched.
  MatrixView unconverted;
  // Panels as `pack` writes them, one after another. All are panel_width wide while that many
  // vectors of columns remain, and the rest are a half and a quarter of that.
  const void* b;
  // Memory to prefetch meanwhile.
  const void* ahead;
  size_t ahead_bytes;
  float* c;
  size_t c_stride;
  bool accumulate;
  Finishing finishing;
};

// The size of one packed column of so many depths: its int16 elements, and its scale.
constexpr size_t ScaledColumnBytes(size_t depth) {
  return (depth + kScaledDepthUnit - 1) / kScaledDepthUnit * kScaledDepthUnit * sizeof(int16_t) +
         sizeof(float);
}

struct ScaledKernels {
  size_t lanes;
  size_t panel_width;
  size_t tile_rows;
  // Converts each row of a float32 matrix.
  void (*convert)(const MatrixView& a, const ScaledRows& rows);

  // Converts at most panel_width columns of a float32 matrix, and pads them to whole vectors.
  // Returns false if a column is not finite, or if its largest magnitude is neither 0 nor between
  // 2^-100 and 2^110, since float32 could then not hold its scale or its scaled sums.
  bool (*pack)(const MatrixView& b, void* panels);
  void (*multiply)(const ScaledBlock& block);
  // The same for a CPU with dot product instructions.
  void (*multiply_with_dot_products)(const ScaledBlock& block);
};

}  // namespace lanewise

#endif  // LANEWISE_KERNELS_PRODUCT_SCALED_KERNELS_H_
