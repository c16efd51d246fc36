// The A of a product with blockwise weights, made ready once for all its columns and threads.
#ifndef LANEWISE_DISPATCH_BLOCKWISE_BLOCKWISE_ROWS_H_
#define LANEWISE_DISPATCH_BLOCKWISE_BLOCKWISE_ROWS_H_

#include "dispatch/blockwise/blockwise_product.h"
#include "dispatch/scratch.h"

namespace lanewise {

class BlockwiseRows {
 public:
  // With `terms` of 0 the rows stay floats. Otherwise each becomes a sum of that many rows of int8.
  BlockwiseRows(Device& device, const BlockwiseProduct& product, const BlockwiseMethod& method,
                size_t terms);

  // The rows from `row` on. Each row of floats has the weights' padded depth.
  const float* Floats(size_t row) const { return floats_ + row * padded_depth_; }
  // `row` is a multiple of the kernels' tile_rows.
  QuantizedRows Quantized(size_t row) const {
    return {quantized_.groups + row * terms_ * groups_, quantized_.units + row * terms_};
  }

 private:
  size_t terms_;
  size_t padded_depth_;
  size_t groups_;
  const float* floats_ = nullptr;
  QuantizedRows quantized_{};
  SmallScratch<16384> storage_;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_BLOCKWISE_BLOCKWISE_ROWS_H_
