// The kernels of products and depthwise convolutions of 8-bit integers:
//
//   result[row][column] = finish(offsets[column] + the sum over k of A[row][k] * B[k][column])
//
// The sum is exact in wrapping int32, so every method gives the same result.
//
// Terms:
//   method   one way to multiply, which decides the types of A and B and the shape of a tile
//   step     the depths that share one 32-bit lane: four bytes, or two int16
//   segment  depths that adjoin in A. A matrix's row is one segment; a convolution's has several.
//   panel    packed columns of B, one tile wide: panel[step][column] is a lane
//   code     a quantised value as it is stored
//
// The caller brings A to the method's type, packs B, and folds the zero points into `offsets`.
#ifndef LANEWISE_KERNELS_QUANTIZED_INTEGER_KERNELS_H_
#define LANEWISE_KERNELS_QUANTIZED_INTEGER_KERNELS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "kernels/product/product_kernels.h"
#include "lanewise/element_type.h"

namespace lanewise {

// The most 32-bit lanes in a vector, on any target.
inline constexpr size_t kMostLanes = 64;

// How a rounded value becomes a byte: clamp(value + zero_point, low, high) ^ flip. The first three
// count from the lowest code, so for int8 they are 128 higher than stored, and `flip` is 0x80.
struct ByteCoding {
  uint8_t zero_point = 0;
  uint8_t low = 0;
  uint8_t high = 255;
  uint8_t flip = 0;
};

// What becomes of a sum, by the result's type:
//   int32    the sum
//   float32  floats(float(sum) * scales[column])
//   a byte   bytes(round(float(sum) * scales[column] + shifts[column])), with ties to even
// No multiplication is fused with an addition. Each list is readable for kMostLanes past its end.
struct IntegerFinishing {
  ElementType type = ElementType::kInt32;
  const int32_t* offsets = nullptr;
  const float* scales = nullptr;
  // May be null.
  const float* shifts = nullptr;
  Finishing floats{};
  ByteCoding bytes{};
  // May be cleared if no value to be rounded can reach 2^31.
  bool may_be_huge = true;
};

// Terms that differ from row to row, which most products lack. Any pointer may be null.
struct RowTerms {
  // The sum loses rows[row] * columns[column].
  struct Correction {
    const int32_t* rows = nullptr;
    const int32_t* columns = nullptr;
  };
  std::array<Correction, 2> corrections{};
  // Added to the sum. It is laid out like the result.
  const int32_t* addend = nullptr;
  // Multiplies the column's scale.
  const float* scales = nullptr;
};

// One more step for a vector of columns, which holds weights that could have saturated in their own
// place.
struct ExtraStep {
  uint32_t segment;
  // The place of A's bytes within the segment.
  uint32_t offset;
};

// The extra steps of vector v are those from starts[v] to starts[v + 1].
struct ExtraSteps {
  // Null if there are none.
  const uint32_t* starts = nullptr;
  const ExtraStep* steps = nullptr;
  // A vector for each step.
  const int8_t* weights = nullptr;
};

// The width of the next panel, if so many columns are left. Panels hold 4, 2 or 1 vectors.
constexpr size_t IntegerPanelWidth(size_t columns, size_t lanes, size_t most_vectors) {
  size_t vectors = most_vectors;
  while (vectors > 1 && columns <= (vectors - 1) * lanes) vectors /= 2;
  return vectors * lanes;
}

// A product of some rows and some whole panels, over the whole depth.
struct IntegerBlock {
  size_t rows;
  size_t columns;

  // A segment of a row starts at a + row_offsets[row] + segment_offsets[segment], or without
  // row_offsets at a + row * a_stride + segment_offsets[segment]. All of these count bytes.
  const uint8_t* a;
  size_t a_stride;
  const size_t* row_offsets;
  std::span<const size_t> segment_offsets;
  // A multiple of the method's `depth_unit` in elements. B is 0 where that pads the segment.
  size_t segment_bytes;

  const void* b;
  ExtraSteps extras;
  // Memory to prefetch meanwhile. It need not be readable.
  const void* ahead;
  size_t ahead_bytes;

  void* c;
  size_t c_stride;
  IntegerFinishing finishing;
  // Null if there are none.
  const RowTerms* row_terms;
};

// output[pixel][c] = finish(offsets[c] + the sum over steps s of the lane at
// input + step_offsets[s] + pixel * pixel_stride + c, times the lane weights[s][c]). Offsets and
// strides count lanes. Both arrays are readable for kMostLanes past their ends.
struct DepthwiseBlock {
  size_t pixels;
  size_t channels;
  const int32_t* input;
  size_t pixel_stride;
  std::span<const size_t> step_offsets;
  const int32_t* weights;
  void* output;
  IntegerFinishing finishing;
};

// Writes lane i from byte i of each of a step's rows, after an XOR with `flip`.
using InterleaveFn = void (*)(const uint8_t* const* rows, size_t count, uint8_t flip, void* lanes);

struct IntegerMethod {
  // As `lanewise explain` shows it.
  std::string_view name;
  // The elements in a lane. 2 means that the tiles read both A and B as int16.
  size_t step_depth;
  size_t depth_unit;
  // Whether A is int8. If not, it holds values from 0 to 255. B is always signed.
  bool has_signed_a;
  size_t tile_rows;
  size_t tile_vectors;
  size_t (*lanes)();
  void (*multiply)(const IntegerBlock& block);
  // Brings bytes to the type of A, after an XOR with `flip`.
  void (*convert)(const uint8_t* bytes, size_t count, uint8_t flip, void* converted);
  // Makes a row of a panel. Its elements stay bytes, even where the tiles read int16.
  InterleaveFn pack;
  // Adds up each of the `width` columns of such a panel.
  void (*sum_columns)(const int8_t* panel, size_t steps, size_t width, int32_t* sums);

  // Null for a method that does not serve depthwise convolutions.
  void (*depthwise)(const DepthwiseBlock& block);
  // Makes the input of a DepthwiseBlock.
  InterleaveFn interleave;

  size_t element_size() const { return 4 / step_depth; }
  // The XOR that brings codes of this type to the method's A.
  uint8_t FlipOf(ElementType type) const {
    return (type == ElementType::kInt8) != has_signed_a ? 0x80 : 0;
  }
};

// Null where the target lacks a method.
struct IntegerKernels {
  // Widens both operands to int16. Every target has it.
  const IntegerMethod* wide;
  // x86's saturating multiplication of bytes, which sums one step, or two, in 16-bit lanes. It is
  // exact if the positive weights that meet in such a lane add up to at most 128, and the negative
  // ones to at least -128.
  const IntegerMethod* single;
  const IntegerMethod* paired;
  // One instruction for each step. Except on SVE, the CPU needs a feature beyond the target's.
  const IntegerMethod* dot;
};

}  // namespace lanewise

#endif  // LANEWISE_KERNELS_QUANTIZED_INTEGER_KERNELS_H_
