// Lets kernels work on tensors of a type that they do not compute in, such as float16. A driver
// converts one block at a time, through scratch memory that belongs to one thread, so no tensor is
// ever held whole in the wider type.
#ifndef LANEWISE_DISPATCH_PRODUCT_CONVERSION_H_
#define LANEWISE_DISPATCH_PRODUCT_CONVERSION_H_

#include "dispatch/device.h"
#include "dispatch/elementwise/block_caster.h"
#include "dispatch/product/epilogue.h"
#include "dispatch/product/product.h"
#include "dispatch/scratch.h"
#include "lanewise/tensor.h"

namespace lanewise {

// Converts a matrix of any strides to a dense one at `destination`, and returns that. A matrix that
// is stored by columns stays so.
Matrix CastMatrix(const BlockCaster& cast, const Matrix& source, size_t rows, size_t columns,
                  void* destination);

// Takes a result block by block from a kernel, and completes its epilogue. The kernel writes
// straight to the result if that has the type of the sums, and to scratch otherwise. For each
// block, call Begin, have kernels fill the Sums that it returns, and call End.
class ResultWriter {
 public:
  // A part of the result, with rows `stride` elements apart, and the epilogue of that part.
  struct Block {
    ElementType type;
    void* data;
    size_t rows;
    size_t columns;
    size_t stride;
    Epilogue epilogue{};
  };
  // What to give the kernel in place of the block. All of it is in the type of the sums.
  struct Sums {
    void* data;
    size_t stride;
    Finishing finishing;
  };

  ResultWriter(Device& device, ElementType sum_type) : device_(device), sum_type_(sum_type) {}

  // With `accumulates`, the sums start as what the block holds. Otherwise they are undefined.
  Sums Begin(const Block& block, bool accumulates = false) {
    return block.type == sum_type_ ? Sums{block.data, block.stride, block.epilogue.finishing}
                                   : BeginInScratch(block, accumulates);
  }
  void End(const Block& block, const Sums& sums) const {
    if (block.type != sum_type_ || block.epilogue.activation != nullptr)
      RoundAndActivate(block, sums);
  }

 private:
  Sums BeginInScratch(const Block& block, bool accumulates);
  void RoundAndActivate(const Block& block, const Sums& sums) const;

  Device& device_;
  ElementType sum_type_;
  Scratch scratch_{device_};
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_PRODUCT_CONVERSION_H_
