// The A of a scaled product, converted ahead of time so that several products or threads can share
// it. A Product takes it as an A of kScaledType, and gives the bits that it would from the
// original.
//
// Each row holds its blocks of depths, padded to kScaledRowUnit, and then their scales.
#ifndef LANEWISE_DISPATCH_PRODUCT_SCALED_ROWS_H_
#define LANEWISE_DISPATCH_PRODUCT_SCALED_ROWS_H_

#include "dispatch/product/product.h"

namespace lanewise {

class ScaledRowLayout {
 public:
  explicit ScaledRowLayout(size_t depth)
      : block_stride_(RoundUp(BlockDepth(depth), kScaledRowUnit)),
        blocks_(DivideUp(depth, BlockDepth(depth))) {}

  // In int16 elements.
  size_t row_length() const {
    return blocks_ * block_stride_ + RoundUp(2 * blocks_, kScaledRowUnit);
  }

  // That block of depths of the rows that start at `a`.
  ScaledRows Block(const Matrix& a, size_t block) const {
    auto* row = static_cast<int16_t*>(const_cast<void*>(a.data));
    return {row + block * block_stride_,
            reinterpret_cast<float*>(row + blocks_ * block_stride_) + block, a.row_stride};
  }

 private:
  size_t block_stride_;
  size_t blocks_;
};

// Returns a tensor of kScaledType, of shape [rows, row_length()].
Tensor ScaleRows(Device& device, const Matrix& a, ElementType type, size_t rows, size_t depth);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_PRODUCT_SCALED_ROWS_H_
