// Packs a B that is quantised in blocks into the panels that blockwise_kernels.h describes. The
// result suits only a device of the same ISA.
#ifndef LANEWISE_DISPATCH_BLOCKWISE_BLOCKWISE_WEIGHTS_H_
#define LANEWISE_DISPATCH_BLOCKWISE_BLOCKWISE_WEIGHTS_H_

#include "dispatch/device.h"
#include "kernels/blockwise/blockwise_kernels.h"
#include "lanewise/tensor.h"

namespace lanewise {

struct BlockwiseShape {
  size_t bits;
  // A multiple of 16.
  size_t block_depth;
  size_t depth;
  size_t columns;

  bool operator==(const BlockwiseShape&) const = default;

  size_t blocks() const { return DivideUp(depth, block_depth); }
  // The bytes of one column's codes, and of its zero points if they are packed like codes.
  size_t code_bytes() const { return blocks() * block_depth * bits / 8; }
  size_t zero_point_bytes() const { return DivideUp(blocks() * bits, 8); }
};

// B as files hold it, one column after another. The caller has checked the tensors' sizes.
struct StoredBlocks {
  BlockwiseShape shape;
  // The last block of each column is padded.
  const Tensor& codes;
  // Of a float type.
  const Tensor& scales;
  // Packed uint8, or of a float type, or null for the middle of the codes' range.
  const Tensor* zero_points;
};

// Thread-safe.
class BlockwiseWeights {
 public:
  // Weights that are not constant go into recycled memory. Runs on the calling thread.
  BlockwiseWeights(Device& device, const StoredBlocks& stored, bool is_constant);

  const BlockwiseShape& shape() const { return shape_; }
  const BlockwiseFormat& format() const { return format_; }
  // `column` is the first of a panel.
  const uint8_t* PanelAt(size_t column) const {
    return static_cast<const uint8_t*>(storage_.data()) + column / width_ * panel_bytes_;
  }

  // Writes the `depth` values of one column.
  void DequantizeColumn(const KernelTable& kernels, size_t column, float* values) const;

 private:
  BlockwiseShape shape_;
  BlockwiseFormat format_;
  size_t width_;
  size_t panel_bytes_;
  Tensor storage_;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_BLOCKWISE_BLOCKWISE_WEIGHTS_H_
