// Computes a Product whose B is of kScaledType, on the calling thread.
//
// The depth is cut as BlockDepth says. For each block of depths, the rows of A are converted to
// int16 once, and meet all columns of B in the order in which those are packed. The blocks' sums
// are added in order, in float32. A row's bits depend on that row and on B alone.
#ifndef LANEWISE_DISPATCH_PRODUCT_SCALED_MULTIPLIER_H_
#define LANEWISE_DISPATCH_PRODUCT_SCALED_MULTIPLIER_H_

#include "dispatch/interruption.h"
#include "dispatch/product/conversion.h"
#include "dispatch/product/product.h"

namespace lanewise {

// Keeps its scratch memory from one product to the next. Each thread needs its own.
class ScaledMultiplier {
 public:
  explicit ScaledMultiplier(Device& device);

  // Computes these rows and columns of C. `first_column` must be the first of a panel.
  void Run(const Product& product, size_t first_row, size_t last_row, size_t first_column,
           size_t last_column);

 private:
  ScaledRows RoomForA(size_t rows, size_t depth);
  void RunAllDepths(const Product& product, size_t row, size_t rows, size_t first_column,
                    size_t last_column);
  size_t BlockColumns(const Product& product) const;

  Device& device_;
  const ScaledKernels& kernels_;
  void (*multiply_)(const ScaledBlock& block);
  WorkMeter meter_;
  ResultWriter writer_{device_, ElementType::kFloat32};
  Scratch scaled_a_{device_};
  RowReader reader_{device_};
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_PRODUCT_SCALED_MULTIPLIER_H_
