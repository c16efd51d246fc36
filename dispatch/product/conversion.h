// Lets kernels work on tensors of a type that they do not compute in, such as float16. A driver
// converts one block at a time, through scratch memory that belongs to one thread, so no tensor is
// ever held whole in the wider type.
#ifndef LANEWISE_DISPATCH_PRODUCT_CONVERSION_H_
#define LANEWISE_DISPATCH_PRODUCT_CONVERSION_H_

#include "dispatch/device.h"
#include "dispatch/product/epilogue.h"
#include "dispatch/product/product.h"
#include "lanewise/tensor.h"

namespace lanewise {

// Memory from the device's cache, which is taken at the first use and grows as needed.
class Scratch {
 public:
  // Room for `count` elements. The contents survive unless the memory has to grow.
  void* Reserve(Device& device, ElementType type, size_t count) {
    if (!memory_.defined() || memory_.byte_size() < count * ElementSize(type))
      device.cache().Allocate(memory_, type, {static_cast<int64_t>(count)});
    return memory_.mutable_data();
  }

 private:
  Tensor memory_;
};

// Converts elements between two types that a single cast kernel joins, as float32 is joined to the
// 16-bit floats and the integers.
class Conversion {
 public:
  Conversion(const KernelTable& kernels, ElementType from, ElementType to)
      : kernel_(kernels.cast.direct[TypeIndex(from)][TypeIndex(to)]),
        from_size_(ElementSize(from)),
        to_size_(ElementSize(to)) {}

  void Run(const void* from, size_t count, void* to) const { kernel_({{from}, to, count, 0, {}}); }

  // Converts `rows` runs of `columns` elements each. The strides count elements.
  void RunRows(const void* from, size_t from_stride, size_t rows, size_t columns, void* to,
               size_t to_stride) const;

  // Converts a matrix of any strides to a dense one at `to`, and returns that. A matrix that is
  // stored by columns stays so.
  Matrix RunMatrix(const Matrix& from, size_t rows, size_t columns, void* to) const;

 private:
  ElementwiseFn kernel_;
  size_t from_size_;
  size_t to_size_;
};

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
  Scratch scratch_;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_PRODUCT_CONVERSION_H_
