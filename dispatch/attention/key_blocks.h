#ifndef LANEWISE_DISPATCH_ATTENTION_KEY_BLOCKS_H_
#define LANEWISE_DISPATCH_ATTENTION_KEY_BLOCKS_H_

#include "dispatch/attention/layout.h"
#include "dispatch/product/packing.h"

namespace lanewise {

// Packs blocks of neighbouring keys with their values, and multiplies by them. Under the fast
// precision both products are scaled ones, unless a block's elements are out of range for that.
//
// The caller owns the blocks' memory, so that threads can share it. Each thread needs its own
// KeyBlocks.
class KeyBlocks {
 public:
  static constexpr size_t kKeys = 512;

  // A packed block, which holds these keys.
  struct Block {
    void* memory;
    KeyRange keys;
  };

  KeyBlocks(Device& device, const AttentionLayout& layout);

  size_t block_bytes() const { return values_offset_ + values_bytes_; }

  void Pack(size_t head, const Block& block);
  // The keys whose scores must be computed in order to get those of `seen`.
  KeyRange Covering(const Block& block, KeyRange seen) const;
  // scores = q K + bias, for keys that Covering has given. `q` is dense, and `bias` is a row of
  // `stride`. It and `ahead` may be null.
  void Score(const Block& block, KeyRange keys, const void* q, size_t rows, const void* bias,
             void* scores, size_t stride, const std::array<RowsAhead, 2>* ahead);
  // values += weights V. The weights are those of `keys`, and are 0 outside `seen`.
  void AddValues(const Block& block, KeyRange keys, KeyRange seen, const void* weights, size_t rows,
                 size_t stride, void* values);

 private:
  // A block starts with this, and goes on with its K and its V.
  struct Header {
    bool scaled_keys;
    bool scaled_values;
  };

  static const Header& HeaderOf(const Block& block) {
    return *static_cast<const Header*>(block.memory);
  }
  void PackPlain(UnpackedMatrix b, size_t panel_width, size_t panel_stride, void* packed);
  void MultiplyScaled(const MatrixView& a, const void* b, size_t columns, void* c, size_t c_stride,
                      bool accumulate, const void* bias = nullptr);

  Device& device_;
  const AttentionLayout& layout_;
  const MatMulKernel& plain_;
  const ScaledKernels& scaled_;
  size_t panel_width_;
  // The width of V's panels.
  size_t values_width_;
  // The keys whose values are scaled together. A scaled product takes all of them or none.
  size_t scaled_keys_;
  size_t values_offset_;
  size_t values_bytes_;
  ScaledPacker packer_{device_};
  Scratch scratch_{device_};
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_ATTENTION_KEY_BLOCKS_H_
