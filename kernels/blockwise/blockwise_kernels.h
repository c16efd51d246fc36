// The kernels of products whose weights are quantised in blocks:
//
//   C = finishing(A B), where B[k][n] = (code[k][n] - zero_point[b][n]) * scale[b][n]
//
// A and C are float32. A code has 2, 4 or 8 bits and no sign, and b is k / block_depth.
//
// Terms:
//   block  the depths of one column that share a scale and a zero point
//   word   32 bits of one column's codes, with the first depth in the lowest bits
//   panel  panel_width columns of packed B: all their scales as [block][column], then their zero
//          points likewise if those differ, and then their words as [word][column]
//   group  16 or 32 depths within a block, whose products are summed before they are scaled
//
// For an integer product, each group of A is rounded to int8. Its step is the row's unit times a
// whole number of up to 32,767, the group's multiplier, which x86 applies for free as it widens
// sums from 16 bits. A group's sum is exact, and the groups are added in order, so all methods and
// tiles give the same bits.
//
// The caller packs B, and pads the rows of A with zeros to whole blocks.
#ifndef LANEWISE_KERNELS_BLOCKWISE_BLOCKWISE_KERNELS_H_
#define LANEWISE_KERNELS_BLOCKWISE_BLOCKWISE_KERNELS_H_

#include <cstddef>
#include <cstdint>

#include "core/memory.h"
#include "kernels/memory_streams.h"
#include "kernels/product/product_kernels.h"
#include "lanewise/element_type.h"

namespace lanewise {

// Up to this many rows of int8 multiply the codes as they arrive from memory.
inline constexpr size_t kMostStreamingRows = 3;

struct BlockwiseFormat {
  size_t bits;
  // A multiple of 16.
  size_t block_depth;
  size_t blocks;
  // float32, float16 or bfloat16.
  ElementType scale_type;
  // uint8 or float32, or kUndefined if all blocks have `shared_zero_point`.
  ElementType zero_point_type;
  int32_t shared_zero_point;

  size_t padded_depth() const { return blocks * block_depth; }
  size_t words() const { return padded_depth() * bits / 32; }
  size_t group_depth() const { return block_depth % 32 == 0 ? 32 : 16; }
  size_t groups() const { return padded_depth() / group_depth(); }
  bool has_zero_points() const { return zero_point_type != ElementType::kUndefined; }
  // Whether an A that was made ready for `other`, of the same depths and bits, suits this too.
  bool ReadsRowsLike(const BlockwiseFormat& other) const {
    return zero_point_type == other.zero_point_type &&
           (has_zero_points() || shared_zero_point == other.shared_zero_point);
  }

  // Where the parts of a panel of `width` columns start, and where it ends.
  size_t zero_points_offset(size_t width) const { return blocks * width * ElementSize(scale_type); }
  size_t words_offset(size_t width) const {
    const size_t each = has_zero_points() ? ElementSize(zero_point_type) : 0;
    return RoundUp(zero_points_offset(width) + blocks * width * each, kAlignment);
  }
  size_t panel_bytes(size_t width) const { return words_offset(width) + words() * width * 4; }
};

// One group of one row of A.
struct QuantizedGroup {
  // In the order in which the words of B yield their codes.
  int8_t codes[32];
  // What the group's sum starts from, to allow for the zero points, and the group's multiplier.
  // Both are in the form that the method reads.
  uint8_t start[4];
  uint8_t multiplier[4];
  // The float32 -kLift * multiplier, for a method whose sums start from the bits of a float kLift.
  // See DottedCodes in methods-inl.h.
  uint8_t drop[4];
};

// Rows of A for an integer product. The groups lie as [row / tile_rows][group][row % tile_rows].
struct QuantizedRows {
  QuantizedGroup* groups;
  // For each row. NaN if the row is not finite.
  float* units;
};

// Some panels of B, and the block of C that they make.
struct PanelProduct {
  const BlockwiseFormat& format;
  const uint8_t* panels;
  size_t columns;
  size_t rows;
  float* c;
  size_t c_stride;
  Finishing finishing;
  // Whether a few rows read B as one stream, and not as kMemoryStreams.
  bool prefetches_far;
};

// One way to multiply bytes. Neither function takes float32 zero points.
struct BlockwiseMethod {
  // Converts `values` to that row of `a`. `remainders` is null, or receives what rounding has lost.
  void (*quantize)(const BlockwiseFormat& format, const float* values, const QuantizedRows& a,
                   size_t row, float* remainders);
  // Each row of C sums `terms` rows of `a`, which is 1 or 2. `scratch` is aligned, and has room for
  // one panel's codes at a byte each.
  void (*multiply)(const PanelProduct& product, const QuantizedRows& a, size_t terms,
                   void* scratch);
};

struct BlockwiseKernels {
  size_t panel_width;
  size_t tile_rows;
  // By whether the CPU's dot products may be used, and then by whether the codes have 8 bits.
  BlockwiseMethod methods[2][2];
  // Multiplies rows of float32 one by one, which suits very few. It takes no float32 zero points.
  void (*multiply_floats)(const PanelProduct& product, const float* a, size_t a_stride);
  // Writes `depth` rows of one panel of B from `first` on, `stride` elements apart. Both numbers
  // are multiples of 16.
  void (*dequantize)(const BlockwiseFormat& format, const uint8_t* panel, size_t first,
                     size_t depth, float* b, size_t stride);
};

}  // namespace lanewise

#endif  // LANEWISE_KERNELS_BLOCKWISE_BLOCKWISE_KERNELS_H_
